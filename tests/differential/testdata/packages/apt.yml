ansible_packages: [python3-apt, python3-debian, gnupg, debconf-utils]
vars: {ansible_python_interpreter: /usr/bin/python3}
setup: |
  build() { # FILE NAME VERSION FIELDS
    root=$(mktemp -d)
    chmod 755 "$root"
    mkdir "$root/DEBIAN" "$root/etc"
    printf "Package: $2\nVersion: $3\nArchitecture: all\nSection: misc\nMaintainer: Drover\n$4Description: a test\n" >"$root/DEBIAN/control"
    echo "$3" >"$root/etc/$2.conf"
    echo "/etc/$2.conf" >"$root/DEBIAN/conffiles"
    printf '#!/bin/sh\n/usr/sbin/policy-rc.d 2>/dev/null\necho $? >/etc/%s.policy\n' "$2" >"$root/DEBIAN/postinst"
    chmod 755 "$root/DEBIAN/postinst"
    dpkg-deb -Znone --build "$root" "$1" >/dev/null
  }
  build /srv/apt/app1.deb dr-app 1.0-1 'Depends: dr-lib\nRecommends: dr-extra\n'
  build /srv/apt/app2.deb dr-app 2.0-1 'Depends: dr-lib\nRecommends: dr-extra\n'
  build /srv/apt/lib.deb dr-lib 1:0.5
  build /srv/apt/extra.deb dr-extra 1
  build /srv/apt/mail.deb dr-mail 1 'Provides: dr-virtual\n'
  build /root/local1.deb dr-local 1 'Depends: dr-extra\n'
  # The versions differ in length, since apt trusts its cache while the status file keeps its size and second.
  build /root/local2 dr-local 2.0 'Depends: dr-extra\n'
  build /root/rival.deb dr-rival 1 'Conflicts: dr-local\n'
  index-repository
paths: [/etc/dr-*, /usr/sbin/policy-rc.d*]
probe: |
  dpkg-query --show --showformat '${Package} ${Version} ${Status}\n' 'dr-*' | grep -v 'unknown ok'
  grep -sB2 'Installed: 1' /var/lib/apt/extended_states | grep dr- | sort
ignore: [stdout, stderr, cache_update_time]
tasks:
  - apt: {name: dr-app=1.*, install_recommends: false, policy_rc_d: 101}
  - apt: {name: "dr-app>=0.9, dr-lib", cache_valid_time: 3600}
    compare: {runs: [first]}
  - dpkg_selections: {name: dr-app, selection: hold}
  - apt: {name: dr-app, state: latest}
    compare: {fails: true}
  - apt: {name: dr-app, state: latest, allow_change_held_packages: true}
  - apt: {name: dr-app=1.0-1}
    compare: {fails: true}
  - apt: {name: dr-app=1.0-1, allow_downgrade: true}
    compare: {runs: [first]}
  - apt: {upgrade: dist}
    compare: {ignore: [msg]}
  - apt: {name: dr-app, autoremove: true, state: fixed, update_cache: true}
    compare: {runs: [first], ignore: [cache_updated]}
  - apt: {name: dr-mail, only_upgrade: true, state: latest}
    compare: {runs: [first]}
  - package: {name: dr-virtual}
  - package_facts:
    compare: {runs: [first], only: [ansible_facts.packages.dr-*, ansible_facts.packages.dpkg]}
  - apt: {name: "dr-ma*", state: absent}
  - package: {name: [dr-mail, dr-app, dr-unknown], state: absent, purge: true, use: apt}
    compare: {runs: [first, second]}
  - apt: {deb: /root/local1.deb}
  - apt: {deb: /root/local2}
    compare: {runs: [first]}
  - apt: {deb: /root/local1.deb}
    compare: {fails: true, only: [msg]}
  - apt: {deb: /root/rival.deb}
    compare: {fails: true}
  - apt: {name: dr-local, state: absent}
    compare: {runs: [first]}
  - apt: {autoremove: true, purge: true}
  - apt: {update_cache: true, cache_valid_time: 3600}
    compare: {runs: [first]}
  - apt: {clean: true}
    compare: {runs: [first]}
  - apt: {name: []}
    compare: {runs: [first]}
  - apt: {name: dr-unknown}
    compare: {fails: true, only: [msg]}
  - apt: {name: dr-app=9}
    compare: {fails: true, only: [msg]}
  - apt: {name: "dr-no*", state: absent}
    compare: {fails: true, only: [msg]}
  - dpkg_selections: {name: dr-unknown, selection: hold}
    compare: {fails: true, only: [msg]}
