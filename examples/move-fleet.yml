# Moves a fleet from SSH to Drover. Run it once with Ansible, after `make dist` and `drover init`:
#
#     ansible-playbook -i inventory --forks 50 examples/move-fleet.yml
#
# Each host makes its own key, which never leaves it. It is safe to run again, and leaves sshd as it is.
# Behind a bastion, give the hosts drover_via, and the bastion their networks in drover_relay_to.
- name: Install and enrol the Drover agent
  hosts: all
  become: true
  gather_facts: false
  vars:
    drover_dist: "{{ playbook_dir }}/../dist"
    drover_command: drover
    # Once: a host that has an agent is upgraded by `drover hosts upgrade`.
    agent_missing: "{{ probe.stdout_lines[2] == 'absent' }}"
    arch: "{{ {'x86_64': 'amd64', 'aarch64': 'arm64'}.get(probe.stdout_lines[0], probe.stdout_lines[0]) }}"
    format: "{{ probe.stdout_lines[1] }}"
    release_files:
      deb: "drover-agent_*_{{ arch }}.deb"
      rpm: "drover-agent-*.{{ probe.stdout_lines[0] }}.rpm"
      tar.gz: "drover_*_linux_{{ arch }}.tar.gz"
    found: "{{ query('fileglob', drover_dist ~ '/' ~ release_files[format]) }}"
    agent_name: "{{ hostvars[inventory_hostname].drover_agent_name | default(inventory_hostname) }}"
    agent_host: "{{ hostvars[inventory_hostname].ansible_host | default(inventory_hostname) }}"
    agent_port: "{{ hostvars[inventory_hostname].drover_port | default(7411) }}"
    agent_via: "{{ hostvars[inventory_hostname].drover_via | default('') }}"
    agent_relay_to: "{{ [hostvars[inventory_hostname].drover_relay_to | default([])] | flatten | join(',') }}"
    agent_address: "{{ '[' ~ agent_host ~ ']' if ':' in agent_host else agent_host }}:{{ agent_port }}"

  tasks:
    - name: Look at the host
      ansible.builtin.shell: |
        uname -m
        if [ -f /etc/debian_version ]; then echo deb; elif rpm -q rpm >/dev/null 2>&1; then echo rpm; else echo tar.gz; fi
        if ! [ -x /usr/bin/drover-agent ]; then echo absent; elif drover-agent check >/dev/null; then echo enrolled; else echo installed; fi
      register: probe
      changed_when: false

    - name: Install the agent
      when: agent_missing
      block:
        - name: Find the release file
          ansible.builtin.assert:
            that: found | length == 1
            fail_msg: "{{ drover_dist }} must hold one {{ release_files[format] }}; run `make dist`, or set drover_dist"
            quiet: true

        - name: Send it
          ansible.builtin.copy:
            src: "{{ found[0] }}"
            dest: /var/cache/drover-agent.{{ format }}
            mode: "0644"

        - name: Install it
          ansible.builtin.shell: |
            set -e
            file=/var/cache/drover-agent.{{ format }}
            case {{ format }} in
              deb) dpkg --install $file ;;
              rpm) rpm --upgrade $file ;;
              *) mkdir -p $file.d; tar -xzf $file -C $file.d --strip-components=1; sh $file.d/install-agent.sh ;;
            esac
            rm -rf $file $file.d
          changed_when: true

    - name: Set the port
      when: agent_port | int != 7411
      ansible.builtin.lineinfile:
        path: /etc/drover/agent.yml
        regexp: "^#?listen:"
        line: 'listen: ":{{ agent_port }}"'
      notify: Restart the agent

    - name: Enrol the host
      when: probe.stdout_lines[2] != 'enrolled'
      block:
        # Tasks with no become must go on running as this user, and not as root.
        - name: See who Ansible logs in as
          vars:
            ansible_become: false
          ansible.builtin.shell: echo "${SUDO_USER:-$(id -un)}"
          register: login
          changed_when: false

        - name: Make the host's key
          ansible.builtin.command: drover-agent request
          register: request
          changed_when: true

        - name: Sign its request
          delegate_to: localhost
          vars:
            ansible_become: false
          ansible.builtin.command:
            argv: ["{{ drover_command }}", issue, "{{ agent_name }}", --address, "{{ agent_address }}", "--via={{ agent_via }}",
                   --request, "-", --out, "-"]
            stdin: "{{ request.stdout }}"
          register: issued
          changed_when: true

        - name: Give it the certificate
          ansible.builtin.command:
            argv: [drover-agent, enroll, --default-user, "{{ login.stdout }}", "--relay-to={{ agent_relay_to }}", "-"]
            stdin: "{{ issued.stdout }}"
          changed_when: true
          notify: Restart the agent

    - name: Apply the changes
      ansible.builtin.meta: flush_handlers

    - name: Keep the agent running
      ansible.builtin.systemd_service:
        name: drover-agent
        enabled: true
        state: started

    - name: Reach the host with Drover
      delegate_to: localhost
      vars:
        ansible_become: false
      ansible.builtin.command:
        argv: ["{{ drover_command }}", hosts, --inventory, "{{ agent_name }},"]
      changed_when: false

  handlers:
    - name: Restart the agent
      ansible.builtin.systemd_service:
        name: drover-agent
        state: restarted
