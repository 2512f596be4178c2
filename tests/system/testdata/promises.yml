- hosts: all
  gather_facts: false
  vars:
    key: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIA
  tasks:
    - name: A key has its passphrase
      user: {name: ada, generate_ssh_key: true, ssh_key_type: ed25519, ssh_key_passphrase: open sesame}
    - shell: ssh-keygen -y -P 'open sesame' -f ~ada/.ssh/id_ed25519 && ! ssh-keygen -y -P '' -f ~ada/.ssh/id_ed25519

    - name: A user whose plugin is warm can be removed
      user: {name: bob}
    - {command: id, become: true, become_user: bob}
    - user: {name: bob, state: absent}

    - name: A link that a user has made to another's folder is not followed
      shell: mkdir /srv/private && rm -r ~ada/.ssh && ln -s /srv/private ~ada/.ssh && chown -h ada ~ada/.ssh
    - authorized_key: {user: ada, key: "{{ key }}"}
      register: linked
      failed_when: "'link' not in linked.msg"
    - shell: test "$(find /srv/private -printf %U)" = 0

    - name: Keys come from a URL, and one that fails takes none away
      copy: {dest: /srv/keys, content: "{{ key }} fetched\n"}
    - command: systemd-run python3 -m http.server --bind 127.0.0.1 --directory /srv 8000
    - wait_for: {port: 8000}
    - authorized_key: {user: root, key: "http://127.0.0.1:8000/keys"}
    - authorized_key: {user: root, key: "http://127.0.0.1:8000/missing", exclusive: true}
      register: missing
      failed_when: "'404' not in missing.msg"
    - command: grep fetched /root/.ssh/authorized_keys

    - name: Text can't add a line of its own to a file
      action: "{{ item.module }}"
      args: "{{ item.args }}"
      register: refused
      failed_when: refused.changed or 'line' not in refused.msg
      loop:
        - {module: user, args: {name: ada, password: "x\nroot:x"}}
        - {module: cron, args: {name: a, job: "a\n* * * * * b"}}
        - {module: sysctl, args: {name: net.a, value: "1\nnet.b=1", reload: false}}
        - {module: authorized_key, args: {user: root, key: "{{ key }}", comment: "a\nb"}}

    - name: A job that is there with no name is taken over, and the old crontab is kept
      shell: echo '@daily true' | crontab -
    - cron: {name: a, job: "true", special_time: daily, backup: true}
      register: adopted
    - shell: test "$(crontab -l | grep -c daily)" = 1 && test "$(cat {{ adopted.backup_file }})" = '@daily true'

    - name: A link that was removed behind systemd's back is noticed
      shell: systemctl show cron >/dev/null && rm /etc/systemd/system/*.wants/cron.service
    - service: {name: cron, enabled: true}
      register: enabled
      failed_when: not enabled.changed

    - name: So is a mask that was put on, while the link stays
      shell: systemctl show cron >/dev/null && ln -s /dev/null /etc/systemd/system/cron.service
    - systemd_service: {name: cron, masked: false}
      register: unmasked
      failed_when: not unmasked.changed
    - service: {name: cron, enabled: true}
      register: enabled
      failed_when: enabled.changed

    - name: A restart under SysV init goes by the pattern, and the rest by the script's status
      copy:
        dest: /etc/init.d/old
        mode: "0755"
        content: |
          #!/bin/sh
          ### BEGIN INIT INFO
          # Provides: old
          # Default-Start: 2 3 4 5
          # Default-Stop: 0 1 6
          ### END INIT INFO
          [ "$1" = status ] || { echo "$*" >>/run/old; exit; }
          tail -n 1 /run/old | grep -q start
    - service: {name: old, use: sysvinit, pattern: systemd-journald, state: restarted, sleep: 1}
    - service: {name: old, use: sysvinit, state: "{{ item.0 }}", enabled: "{{ item.1 }}", arguments: now}
      loop: [[started, true], [started, true], [stopped, false], [stopped, false]]
      register: steps
    - assert: {that: "steps.results | map(attribute='changed') | list == [true, false, true, false]"}
    - shell: test "$(xargs </run/old)" = 'stop start stop now' && ls /etc/rc2.d/K*old

    - name: The name and the zone are set without systemd's tools
      shell: rm /usr/bin/timedatectl
    - hostname: {name: plain, use: alpine}
    - timezone: {name: Europe/Paris}
    - shell: test "$(uname -n) $(cat /etc/hostname /etc/timezone | xargs) $(date -d @0 +%Z)" = 'plain plain Europe/Paris CET'

    - name: A host that the native module declines gets Ansible's
      shell: mv /usr/sbin/groupadd /usr/sbin/groupadd.away
    - group: {name: adm}
      register: bridged
      failed_when: bridged.gid != 4
