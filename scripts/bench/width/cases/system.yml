- name: setup
  tasks: [setup: {}]
- name: user
  fragile: true
  size: 1000
  units: users
  prepare: &accounts |
    sed -i '/^sample/d' /etc/passwd /etc/shadow /etc/group /etc/gshadow /etc/subuid /etc/subgid
    each 'sample@:x:1000@:100::/nowhere:/bin/sh' >>/etc/passwd
    each 'samples@:x:1000@:sample@' >>/etc/group
  tasks: [user: {name: sample, groups: [adm, samples7], home: /w/home, shell: /bin/bash}]
- name: group
  fragile: true
  size: 1000
  units: groups
  prepare: *accounts
  tasks: [group: {name: sample}]
- name: getent
  size: 1000
  units: users
  prepare: *accounts
  tasks: [getent: {database: passwd}]
- name: authorized_key
  size: 200
  units: keys
  prepare: |
    sed -i '/^sample/d' /etc/passwd /etc/shadow /etc/group /etc/gshadow
    seq -f 'ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI%043.0f old' 1 2 $((N * 2)) >keys
  tasks:
    - ansible.posix.authorized_key:
        user: root
        path: /w/keys
        manage_dir: false
        key: "{{ query('sequence', end=n, format='ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI%043d new') | join('\n') }}"
- name: known_hosts
  size: 1000
  units: hosts
  prepare: seq $N | awk '{ printf "n%d ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIA%042d\n", $1, $1 }' >f
  tasks: [known_hosts: {path: /w/f, name: n77, key: "n77 ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIA{{ 'B' * 42 }}"}]
- name: cron
  size: 400
  units: jobs
  prepare: |
    each '#Ansible: job @\n0 0 31 2 * true @' | crontab -
  tasks: [cron: {name: job 77, month: '2', day: '30', job: 'true'}]
- name: sysctl
  size: 1000
  units: lines
  prepare: settings >f
  tasks: [ansible.posix.sysctl: {name: vm.swappiness, value: '5', sysctl_file: /w/f, reload: false}]
- name: mount
  size: 1000
  units: lines
  prepare: umount /mnt || true; each 'tmpfs /srv/m@ tmpfs noauto 0 0' >fstab
  tasks: [ansible.posix.mount: {path: /mnt, src: tmpfs, fstype: tmpfs, state: mounted, fstab: /w/fstab}]
- name: iptables
  size: 200
  units: rules
  prepare: (echo '*filter'; each '-A FORWARD -p tcp --dport @ -j ACCEPT'; echo COMMIT) | iptables-restore
  tasks: [iptables: {chain: FORWARD, protocol: udp, destination_port: '53', jump: ACCEPT}]
- name: alternatives
  prepare: update-alternatives --remove-all sample || true
  tasks: [community.general.alternatives: {name: sample, link: /usr/local/bin/sample, path: /usr/bin/true}]
- name: hostname
  prepare: hostnamectl hostname old
  tasks: [hostname: {name: h1}]
- name: timezone
  prepare: timedatectl set-timezone UTC
  tasks: [community.general.timezone: {name: Asia/Tokyo}]
- name: service
  prepare: systemctl stop sample
  tasks: [service: {name: sample, state: started}]
- name: systemd_service
  prepare: systemctl disable sample
  tasks: [systemd_service: {name: sample, state: restarted, enabled: true}]
- name: service_facts
  tasks: [service_facts: {}]
- name: wait_for_connection
  tasks: [wait_for_connection: {}]
- name: reboot
  fragile: true
  tasks: [reboot: {}]
