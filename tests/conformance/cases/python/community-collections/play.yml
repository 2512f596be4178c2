- hosts: h1
  gather_facts: false
  vars:
    d: "{{ base }}/{{ inventory_hostname }}"
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    people: [{name: ann, age: 40}, {name: bo, age: 20}]
  tasks:
    - copy: {dest: "{{ d }}/{{ item.key }}", content: "{{ item.value }}"}
      with_dict:
        people.csv: "name,age\nann,40\n"
        text: "one\ntwo\n"
        interfaces: "auto eth0\niface eth0 inet dhcp\n"
        sshd: "auth required pam_unix.so\n"
        fstab: ""
        crypttab: ""
    - {community.general.read_csv: {path: "{{ d }}/people.csv"}, register: csv}
    - {community.general.archive: {path: "{{ d }}/text", dest: "{{ d }}/text.zip", format: zip}, register: zipped}
    - {community.general.archive: {path: "{{ d }}/text", dest: "{{ d }}/packed.gz"}, register: gzipped}
    - {community.general.decompress: {src: "{{ d }}/packed.gz", dest: "{{ d }}/unpacked"}, register: unpacked}
    - {community.general.filesize: {path: "{{ d }}/sized", size: 4KiB}, register: sized}
    - {community.general.interfaces_file: {dest: "{{ d }}/interfaces", iface: eth0, option: mtu, value: "9000"}, register: nic}
    - community.general.pam_limits: {dest: "{{ d }}/limits", domain: app, limit_type: soft, limit_item: nofile, value: "4096"}
      register: limits
    - community.general.pamd: {path: "{{ d }}", name: sshd, type: auth, control: required, module_path: pam_unix.so, new_control: sufficient}
      register: pam
    - {community.general.crypttab: {path: "{{ d }}/crypttab", name: vault, backing_device: /dev/none, state: present}, register: crypt}
    - {community.general.kdeconfig: {path: "{{ d }}/kde", values: [], kwriteconfig_path: /bin/true}, register: kde}
    - {community.general.sudoers: {name: app, user: app, commands: ALL, sudoers_path: "{{ d }}", validation: absent}, register: sudoers}
    - {community.general.python_requirements_info: {}, register: python}
    - {ansible.posix.mount: {fstab: "{{ d }}/fstab", path: "{{ d }}/mnt", src: tmpfs, fstype: tmpfs, state: present}, register: mount}
    - {ansible.posix.sysctl: {sysctl_file: "{{ d }}/sysctl.conf", name: vm.swappiness, value: "7", reload: false}, register: sysctl}
    - {ansible.posix.patch: {src: fix.patch, dest: "{{ d }}/text"}, register: patched}
    - {ansible.posix.patch: {src: fix.patch, dest: "{{ d }}/text"}, register: patched_again}
    - {community.crypto.openssl_privatekey: {path: "{{ d }}/key.pem", type: Ed25519}, register: key}
    - {community.crypto.openssl_privatekey: {path: "{{ d }}/key.pem", type: Ed25519}, register: key_again}
    - {community.crypto.openssl_privatekey_info: {path: "{{ d }}/key.pem"}, register: key_info}
    - {community.crypto.openssl_privatekey_pipe: {type: Ed25519}, register: piped}
    - {community.crypto.openssl_publickey: {path: "{{ d }}/key.pub", privatekey_path: "{{ d }}/key.pem"}, register: public}
    - {community.crypto.openssl_csr: {path: "{{ d }}/csr", privatekey_path: "{{ d }}/key.pem", common_name: shop.example}, register: csr}
    - community.crypto.x509_certificate: {path: "{{ d }}/crt", csr_path: "{{ d }}/csr", privatekey_path: "{{ d }}/key.pem", provider: selfsigned}
    - {community.crypto.x509_certificate_info: {path: "{{ d }}/crt"}, register: crt}
    - {slurp: {src: "{{ d }}/{{ item }}"}, loop: [unpacked, interfaces, limits, crypttab, app, sysctl.conf, fstab, text, crt], register: files}
    - vars:
        text: "{{ dict(files.results | map(attribute='item') | zip(files.results | map(attribute='content') | map('b64decode') | map('trim'))) }}"
      assert:
        that:
          - "csv.list == [{'name': 'ann', 'age': '40'}] and zipped.archived == [d ~ '/text'] and gzipped.dest_state == 'compress'"
          - text['unpacked'].split() == ['one', 'two'] and sized.filesize.bytes == 4096
          - nic.ifaces.eth0.method == 'dhcp' and 'mtu 9000' in text['interfaces']
          - text['limits'].split() == ['app', 'soft', 'nofile', '4096'] and pam.change_count == 1
          - text['crypttab'].split()[:2] == ['vault', '/dev/none'] and python.python_version_info.major == 3
          - text['app'] == 'app ALL=NOPASSWD:' ~ ' ALL' and text['sysctl.conf'] == 'vm.swappiness=7'
          - text['fstab'].split() == ['tmpfs', d ~ '/mnt', 'tmpfs', 'defaults', '0', '0']
          - patched is changed and patched_again is not changed and text['text'].split() == ['one', 'three']
          - key is changed and key_again is not changed and key_info.type == 'Ed25519' and 'PRIVATE KEY' in piped.privatekey
          - public.fingerprint == key.fingerprint and csr.subjectAltName == ['DNS:shop.example']
          - crt.subject.commonName == 'shop.example' and not crt.expired and crt.public_key == key_info.public_key
          - (text['crt'] | community.crypto.x509_certificate_info).serial_number == crt.serial_number
          - "'192.0.2.9/24' | ansible.utils.ipaddr('network') == '192.0.2.0' and 'x' | ansible.utils.ipaddr is false"
          - "['192.0.2.1', 'x', '::1'] | ansible.utils.ipv4 == ['192.0.2.1'] and '::1' | ansible.utils.ipwrap == '[::1]'"
          - "'192.0.2.0/24' | ansible.utils.ipaddr('size') == 256 and '10.0.0.1' is ansible.utils.private"
          - people | json_query('[?age > `30`].name') == ['ann'] and people | community.general.json_query('[-1].age') == 20
          - hostvars | json_query('*.inventory_hostname') == ['h1', 'h2', 'h3']
          - query('community.general.cartesian', [1, 2], ['a']) == [[1, 'a'], [2, 'a']]
          - query('community.general.filetree', playbook_dir ~ '/files') | map(attribute='path') == ['fix.patch']
          - lookup('community.general.merge_variables', '^peop') == people
