packages: [cron, iptables, openssh-client, tzdata]
setup: |
  # Only the network's settings become writable: the host has its own.
  mount --mkdir -t proc proc /run/proc; mount --bind /run/proc/sys/net /proc/sys/net; umount /run/proc
  sysctl -qw net.ipv4.ip_forward=0 net.ipv4.ip_default_ttl=64
  printf '# mine\n\nnet.ipv4.ip_default_ttl = 60\n;old\n' >/etc/sysctl.conf
  printf '# mine\nnone  /mnt/kept\ttmpfs defaults\n' >/etc/fstab
  mkdir /srv/data; touch /srv/data/file /srv/a /srv/b /srv/a.1
paths: [/etc/sysctl.conf, /etc/sysctl.d/app.conf, /etc/fstab, /mnt, /etc/hostname, /etc/localtime, /etc/timezone, /etc/alternatives/tool*, /var/lib/dpkg/alternatives/tool]
probe: |
  cd /proc/sys/net/ipv4; cat ip_forward ip_default_ttl ip_local_port_range
  grep /mnt /proc/mounts | sed s/,lowerdir.*//
  uname -n
tasks:
  - ansible.posix.sysctl: {name: net.ipv4.ip_forward, value: true}
  - sysctl: {name: net.ipv4.ip_local_port_range, value: 20000 60000, sysctl_file: /etc/sysctl.d/app.conf, sysctl_set: true, reload: false}
    compare: {runs: [first, second]}
  - sysctl: {name: net.ipv4.ip_forward, state: absent}
  - sysctl: {name: net.ipv4.nothing, value: 1, sysctl_set: true, reload: false, sysctl_file: /run/unused.conf}
    compare: {fails: true}
  - sysctl: {name: net.ipv4.nothing, value: 1, ignoreerrors: true}
    compare: {runs: [first, second]}
  - sysctl: {name: net.ipv4.ip_forward}
    compare: {fails: true}
  - ansible.posix.mount: {path: /mnt/a b/c, src: tmpfs, fstype: tmpfs, opts: size=1m, state: mounted}
  - mount: {path: /mnt/a b/c, src: tmpfs, fstype: tmpfs, opts: size=2m, boot: false, passno: 2, state: mounted}
    compare: {runs: [first, second]}
  - mount: {path: /mnt/a b/c, opts: ro, state: remounted}
    compare: {runs: [first]}
  - mount: {path: /mnt/a b/c, state: unmounted}
    compare: {runs: [first, second]}
  - mount: {path: /mnt/bound, src: /srv/data, fstype: none, opts: bind, state: mounted}
    compare: {runs: [first, second]}
  - mount: {path: /mnt/bound, state: absent}
  - mount: {path: /mnt/kept, src: none, fstype: tmpfs, state: present}
    compare: {runs: [first]}
  - mount: {path: /mnt/kept, state: absent_from_fstab}
    compare: {runs: [first]}
  - mount: {path: /mnt/brief, src: tmpfs, fstype: tmpfs, opts: size=1m, state: ephemeral}
    compare: {runs: [first, second]}
  - mount: {path: /mnt/bad/deep, src: /dev/nothing, fstype: ext4, state: mounted}
    compare: {fails: true}
  - mount: {path: /mnt/bad, state: mounted}
    compare: {fails: true}
  - hostname: {name: web.example.org}
  - hostname: {name: web, use: nothing}
    compare: {fails: true}
  - community.general.timezone: {name: Asia/Tokyo}
    compare: {ignore: [msg]}
  - timezone: {name: Nowhere/Town}
    compare: {fails: true}
  - community.general.alternatives:
      {name: tool, path: /srv/a, link: /usr/local/bin/tool, subcommands: [{name: tool.1, link: /usr/local/tool.1, path: /srv/a.1}]}
    compare: {ignore: [msg]}
  - alternatives: {name: tool, path: /srv/b, priority: 80, state: present}
    compare: {ignore: [msg], runs: [first, second]}
  - alternatives: {name: tool, path: /srv/b, state: auto}
    compare: {ignore: [msg], runs: [first, second]}
  - alternatives: {name: tool, path: /srv/b, state: absent}
    compare: {ignore: [msg]}
  - alternatives: {name: tool, path: /srv/missing}
    compare: {fails: true}
