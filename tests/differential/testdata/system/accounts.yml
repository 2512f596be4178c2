packages: [cron, iptables, openssh-client, tzdata]
setup: |
  mkdir /srv/skel /srv/homes; echo hello >/srv/skel/note
  rm /etc/skel/.bashrc /etc/skel/.profile /etc/skel/.bash_logout; echo usual >/etc/skel/.profile
paths: [/etc/passwd, /etc/group, /etc/gshadow, /srv/homes, /srv/moved]
probe: |
  tail -n 5 /etc/shadow | cut -d: -f1,2,4-
  find /home -printf '%p %m %U:%G\n' | sort
tasks:
  - group: {name: ops, gid: 2000}
  - group: {name: ops, gid: 2001}
  - group: {name: daemons, system: true}
    compare: {runs: [first]}
  - group: {name: ranged, gid_min: 3000, gid_max: 3010}
    compare: {runs: [first]}
  - group: {name: twin, gid: 2001}
    compare: {fails: true}
  - group: {name: twin, gid: 2001, non_unique: true}
    compare: {runs: [first]}
  - group: {name: twin, state: absent}
  - user: {name: ada, uid: 1500, comment: Ada L, shell: /bin/bash, groups: "ops, 4", password: $6$salt$one}
  - user: {name: ada, groups: [daemons], append: true, password: $6$salt$two, expires: 1900000000}
  - user: {name: ada, groups: "", group: ops, password: $6$salt$new, update_password: on_create, expires: -1, password_lock: true}
    compare: {runs: [first, second]}
  - user: {name: ada, password_lock: false, password_expire_max: 90, password_expire_min: 1, password_expire_warn: 9, password_expire_account_disable: 5}
    compare: {settles: true, runs: [first, second]}
  - user: {name: ada, generate_ssh_key: true, ssh_key_type: ed25519}
    compare: {ignore: [ssh_fingerprint, ssh_public_key]}
  - user: {name: daemons, system: true, create_home: false, home: /srv/homes/none, shell: /usr/sbin/nologin}
    compare: {runs: [first, second]}
  - user: {name: daemons, append: true}
  - user: {name: bob, group: ops, home: /srv/homes/bob, skeleton: /srv/skel, umask: "027", uid_min: 4000, password: $6$salt$one, password_lock: true}
    compare: {runs: [first, second]}
  - user: {name: bob, home: /srv/moved, move_home: true, uid: 4100, comment: ""}
    compare: {runs: [first, second]}
  - user: {name: cy, home: /srv/homes/deep/cy, generate_ssh_key: true, ssh_key_type: ed25519, ssh_key_file: /home/cy.key, expires: 1900000000}
    compare: {runs: [first], ignore: [stdout, stderr, ssh_fingerprint, ssh_public_key]}
  - user: {name: bob, groups: [nowhere]}
    compare: {fails: true}
  - user: {name: eve, group: nowhere}
    compare: {fails: true}
  - user: {name: eve, state: gone}
    compare: {fails: true}
  - group: {name: ops, state: absent}
    compare: {fails: true}
  - user: {name: bob, state: absent, remove: true}
  - getent: {database: passwd, key: ada}
    compare: {runs: [check]}
  - getent: {database: group}
    compare: {runs: [first]}
  - getent: {database: hosts, key: 127.0.0.1, service: files}
    compare: {runs: [first]}
  - getent: {database: passwd, key: bob, fail_key: false}
    compare: {runs: [first]}
  - getent: {database: passwd, key: bob}
    compare: {fails: true}
  - getent: {database: nothing}
    compare: {fails: true}
