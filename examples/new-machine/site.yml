# Creates a machine, hands it an enrolment in its user data, waits for it and configures it.
#
#   drover play site.yml -e machine=web9 -e @cloud.yml
#
# cloud.yml sets cloud_url, and tarball_url and tarball_sha256 for drover_VERSION_linux_ARCH.tar.gz.
# A server's job can't issue credentials, so make the machine's token first:
#
#   drover play site.yml -e machine=web9 -e @cloud.yml --server drover.example.com \
#     -e join_server=drover.example.com -e "join_token=$(drover token web9 --server drover.example.com)"
- name: Create the machine
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Issue its first credentials
      command: drover issue {{ machine | quote }} --valid 1d --out -
      register: enrolment
      when: join_token is undefined
      no_log: true

    # Put your cloud's module here, such as amazon.aws.ec2_instance. Each takes user data, and returns an address.
    - name: Ask the cloud for it
      uri:
        url: "{{ cloud_url }}/machines"
        method: POST
        body_format: json
        body:
          name: "{{ machine }}"
          user_data: "{{ lookup('template', 'user-data.sh.j2') }}"
        timeout: 300
      register: created
      no_log: true

    - name: Record its address for later runs
      command: drover hosts add {{ machine | quote }} {{ created.json.address | quote }}
      when: join_token is undefined

    - name: Add it to this run
      add_host:
        name: "{{ machine }}"
        ansible_host: "{{ created.json.address }}"
        groups: new

- name: Configure the machine
  hosts: new
  gather_facts: false
  tasks:
    - name: Wait for its agent
      wait_for_connection:

    # A cloud keeps user data where the machine's users can read it. A token is spent by now, but a key is not.
    - name: Give it a key of its own, and revoke the one in its user data
      shell: |
        set -e
        first=$(drover hosts "$machine" --json | sed -n 's/.*"certificate_serial": "\(.*\)".*/\1/p')
        drover hosts renew "$machine"
        drover revoke --serial "$first"
      environment:
        machine: "{{ machine }}"
      delegate_to: localhost
      connection: local
      when: join_token is undefined

    - name: Connect with its new certificate
      meta: reset_connection

    - name: Gather facts
      setup:

    - name: Set the message of the day
      copy:
        content: "{{ inventory_hostname }} runs {{ ansible_facts.distribution }}, and has never had SSH.\n"
        dest: /etc/motd
        mode: "0644"
