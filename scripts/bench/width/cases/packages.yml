- name: apt
  fragile: true
  size: 1
  units: packages
  prepare: dpkg --purge $(seq -f sample%.0f 10) 2>&1
  tasks: [apt: {name: "{{ query('sequence', end=n, format='sample%d') }}"}]
- name: package
  size: 3
  units: packages
  tasks: [package: {name: "{{ (['bash', 'cron', 'git'] * n)[:n] }}"}]
- name: package_facts
  tasks: [package_facts: {manager: apt}]
- name: dpkg_selections
  prepare: echo cron install | dpkg --set-selections
  tasks: [dpkg_selections: {name: cron, selection: hold}]
- name: debconf
  fragile: true
  prepare: echo 'sample sample/answer string old' | debconf-set-selections
  tasks: [debconf: {name: sample, question: sample/answer, vtype: string, value: new}]
- name: apt_key
  prepare: rm -f /etc/apt/trusted.gpg
  tasks: [apt_key: {file: /srv/key.asc}]
- name: apt_repository
  size: 100
  units: lines
  prepare: each '# deb http://example.com/@ stable main' >/etc/apt/sources.list.d/sample.list
  tasks: [apt_repository: {repo: 'deb-src [trusted=yes] file:/srv/apt ./', filename: sample, update_cache: false}]
- name: deb822_repository
  prepare: rm -f /etc/apt/sources.list.d/*
  tasks: [deb822_repository: {name: sample, uris: 'file:/srv/apt', suites: ./, enabled: false}]
- name: dnf
  fragile: true
  size: 1
  units: packages
  prepare: rpm -qa 'sample*' | xargs -r rpm -e
  tasks: [dnf: {name: "{{ query('sequence', end=n, format='sample%d') }}", releasever: '1', use_backend: dnf4}]
- name: rpm_key
  fragile: true
  prepare: rpm -qa 'gpg-pubkey*' | xargs -r rpm -e
  tasks: [rpm_key: {key: /srv/key.asc}]
- name: yum_repository
  size: 100
  units: sections
  prepare: each '[r@]\nname = r@\nbaseurl = file:///srv/@\n' >sample.repo
  tasks: [yum_repository: {name: new, description: New, baseurl: 'file:///srv/rpm', file: sample, reposdir: /w}]
- name: pip
  fragile: true
  size: 1
  units: packages
  prepare: rm -rf /usr/local/lib/python3*/dist-packages/sample*
  tasks:
    - pip:
        name: "{{ query('sequence', end=n, format='sample%d') }}"
        extra_args: --no-index --find-links /srv/wheels
        break_system_packages: true
