- hosts: h1
  gather_facts: false
  vars:
    d: "{{ base }}/{{ inventory_hostname }}"
  tasks:
    - {shell: "echo a > a; echo b > b; echo c > c; mkdir empty full; touch full/x", args: {chdir: "{{ d }}"}}
    - {file: {path: "{{ d }}/l", src: a, state: link}}
    - {file: {path: "{{ d }}/l", src: b, state: link}, register: moved}
    - {file: {path: "{{ d }}/l", mode: "0604"}, register: through}
    - {file: {path: "{{ d }}/l", mode: "0600", follow: false}, register: not_through}
    - {file: {path: "{{ d }}/l", state: file}, register: as_file}
    - {file: {path: "{{ d }}/later", src: none, state: link}, check_mode: true, register: dry, ignore_errors: true}
    - file: "{{ item }}"
      loop:
        - {path: "{{ d }}/later", src: none, state: link}
        - {path: "{{ d }}/c", src: a, state: link}
        - {path: "{{ d }}/empty", src: a, state: link}
        - {path: "{{ d }}/full", src: "{{ d }}/a", state: link, force: true}
        - {path: "{{ d }}/c", src: "{{ d }}/a", state: hard}
        - {path: "{{ d }}/h", src: "{{ d }}/none", state: hard}
        - {path: "{{ d }}/a", state: directory}
        - {path: "{{ d }}/full", state: file}
        - {path: "{{ d }}/a", recurse: true}
        - {path: "{{ d }}/a", src: "{{ d }}/b", state: file}
      register: bad
      ignore_errors: true
    - {file: {path: "{{ d }}/{{ item }}", src: none, state: link, force: true, follow: false}, loop: [later, later, empty], register: forced}
    - {file: {path: "{{ d }}/c", src: "{{ d }}/a", state: hard, force: true}, loop: [1, 2], register: hard}
    - {file: {path: "{{ d }}/l", state: absent}}
    - {shell: "stat -c '%a %h' b c; readlink later empty", args: {chdir: "{{ d }}"}, register: out}
    - assert:
        that:
          - moved is changed and moved.state == 'link' and through is changed and not_through is not changed
          - as_file.path == d ~ '/b' and as_file.mode == '0604' and dry is failed
          - bad.results | select('failed') | length == 10
          - bad.results[1].msg == 'refusing to convert from file to symlink for ' ~ d ~ '/c'
          - forced.results | map(attribute='changed') | list == [true, false, true]
          - hard.results | map(attribute='changed') | list == [true, false] and hard.results[0].state == 'hard'
          - out.stdout_lines == ['604 1', '644 2', 'none', 'none']
