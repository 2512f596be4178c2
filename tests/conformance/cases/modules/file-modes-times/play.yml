- hosts: h1
  gather_facts: false
  vars:
    d: "{{ base }}/{{ inventory_hostname }}"
  tasks:
    - {file: {path: "{{ d }}/f", state: touch}, check_mode: true, register: dry}
    - {file: {path: "{{ d }}/f", state: touch}, loop: [1, 2], register: touched}
    - file: {path: "{{ d }}/f", mode: "{{ item }}"}
      loop: ["755", 420, "u=rwx,g=rx,o=", "a-x", "a+X", "+x", "=r", "u+ws,g+s", "go=u-w", "u=,g=o", "0o600", "02750"]
      register: modes
    - {file: {path: "{{ d }}/f", modification_time: "202001020304.05", access_time: "2021-03-04", access_time_format: "%Y-%m-%d"}, loop: [1, 2], register: timed}
    - {file: {path: "{{ d }}/a/b/c", state: directory, mode: "u=rwx,go="}}
    - {shell: "touch a/b/f; chmod 600 a/b/f; ln -s ../f a/l", args: {chdir: "{{ d }}"}}
    - {file: &r {path: "{{ d }}/a", recurse: true, follow: false, mode: "go+rX"}, check_mode: true, register: dry_tree}
    - {file: *r, loop: [1, 2], register: tree}
    - {shell: "stat -c %a a a/b a/b/c a/b/f f; date -r f +%Y%m%d%H%M.%S", args: {chdir: "{{ d }}"}, register: out}
    - {file: {path: "{{ d }}/a", state: absent}, diff: true, check_mode: true, register: removal}
    - assert:
        that:
          - dry is changed and touched.results | select('changed') | length == 2 and touched.results[0].dest == d ~ '/f'
          - modes.results | map(attribute='mode') | list == ['0755', '0644', '0750', '0640', '0640', '0751', '0444', '06644', '04644', '0044', '0600', '02750']
          - timed.results | map(attribute='changed') | list == [true, false]
          - dry_tree is changed and tree.results | map(attribute='changed') | list == [true, false]
          - out.stdout_lines == ['755', '755', '755', '644', '2750', '202001020304.05']
          - removal.diff.before.path_content.directories | sort == [d ~ '/a/b', d ~ '/a/b/c'] and removal.diff.after.state == 'absent'
