packages: [cron, iptables, openssh-client, tzdata]
setup: |
  useradd -m ada
  printf '# mine\n\nno-pty,command="echo a, b" ecdsa-sha2-nistp256 AAAAE2VjZHNhLXNoYTItbmlzdHAyNTYAAAAIbmlzdHAyNTYAAABBBE94L4Nu1dclUMVMBtI5p3JbKocwygH4U5BMkmRrxZS8jzVhKA0DIzyvytZ6IZZmKPPaoNlRWes/+xQyBli09T4= old one\n' >/srv/keys
  printf '# mine\nweb,192.0.2.9 ecdsa-sha2-nistp256 AAAAE2VjZHNhLXNoYTItbmlzdHAyNTYAAAAIbmlzdHAyNTYAAABBBE94L4Nu1dclUMVMBtI5p3JbKocwygH4U5BMkmRrxZS8jzVhKA0DIzyvytZ6IZZmKPPaoNlRWes/+xQyBli09T4=\n@cert-authority *.example.org ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHhPNSaHniS+PJyuN2rF4w4VMS7m0gPEZEKkZaC9J/DB\n' >/srv/known
paths: [/home/ada/.ssh, /srv/keys, /srv/known, /srv/hashed]
masks: ['\|1\|[^ ]+']
vars:
  one: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHhPNSaHniS+PJyuN2rF4w4VMS7m0gPEZEKkZaC9J/DB
  two: ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHqM2Wfha+G6ujDOd5WW4xrmfrl04cBqLTJ3i+4JzHN6
  other: ecdsa-sha2-nistp256 AAAAE2VjZHNhLXNoYTItbmlzdHAyNTYAAAAIbmlzdHAyNTYAAABBBE94L4Nu1dclUMVMBtI5p3JbKocwygH4U5BMkmRrxZS8jzVhKA0DIzyvytZ6IZZmKPPaoNlRWes/+xQyBli09T4=
tasks:
  - ansible.posix.authorized_key: {user: ada, key: "{{ one }} first"}
  - authorized_key: {user: ada, key: "{{ two }}\n# a note\n{{ one }} first\n", key_options: 'no-pty,from="192.0.2.1,192.0.2.2"'}
    compare: {runs: [first, second]}
  - authorized_key: {user: ada, key: "{{ two }}", comment: renamed, exclusive: true}
    compare: {runs: [first, second]}
  - authorized_key: {user: ada, key: "{{ two }}", state: absent}
  - authorized_key: {user: ada, key: "{{ one }}", path: /srv/keys, manage_dir: false}
    compare: {runs: [first]}
  - authorized_key: {user: ada, key: 'command="echo a, b",no-pty {{ other }} old one', path: /srv/keys, manage_dir: false}
    compare: {runs: [first]}
  - authorized_key: {user: ada, key: "file:///srv/keys"}
    compare: {runs: [first]}
  - authorized_key: {user: ada, key: "not a key"}
    compare: {fails: true}
  - authorized_key: {user: nobody-at-all, key: "{{ one }}"}
    compare: {fails: true}
  - known_hosts: {path: /srv/known, name: db, key: "db {{ one }}"}
  - known_hosts: {path: /srv/known, name: DB, key: "db {{ two }}\n"}
    compare: {runs: [first, second]}
  - known_hosts: {path: /srv/known, name: db, key: "db {{ other }}"}
    compare: {runs: [first]}
  - known_hosts: {path: /srv/known, name: db, key: "db {{ two }}", state: absent}
    compare: {runs: [first, second]}
  - known_hosts: {path: /srv/known, name: web, state: absent}
  - known_hosts: {path: /srv/hashed, name: "[git]:2222", key: "[git]:2222 {{ one }}", hash_host: true}
    compare: {runs: [first, second]}
  - known_hosts: {path: /srv/known, name: mail, key: "db {{ one }}"}
    compare: {fails: true}
  - known_hosts: {path: /srv/known, name: mail}
    compare: {fails: true}
