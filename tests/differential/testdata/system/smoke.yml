paths: [/etc/motd]
tasks:
  - lineinfile: {path: /etc/motd, line: hi, mode: 0600}
  - lineinfile: {path: /etc/nope, line: hi}
    compare: {fails: true}
