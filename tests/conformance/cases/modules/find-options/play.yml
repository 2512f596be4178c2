- hosts: h1
  gather_facts: false
  vars:
    d: "{{ base }}/{{ inventory_hostname }}"
  tasks:
    - {shell: "mkdir -p a/b; printf 'x\\ny\\n' > a/f; chmod 640 a/f; touch a/b/g .h; chmod 604 a/b/g; ln -s a l; touch -d '2 hours ago' a/b/g", args: {chdir: "{{ d }}"}}
    - find: "{{ {'paths': d, 'recurse': true} | combine(item.q) }}"
      register: r
      failed_when: r.files | map(attribute='path') | map('relpath', d) | sort != item.want
      loop:
        - {q: {follow: true}, want: [a/b/g, a/f, l/b/g, l/f]}
        - {q: {file_type: any, depth: 2}, want: [a, a/b, a/f, l]}
        - {q: {mode: "0640"}, want: [a/f]}
        - {q: {mode: "o=r", exact_mode: false}, want: [a/b/g]}
        - {q: {age: -1h}, want: [a/f]}
        - {q: {size: "-1"}, want: [a/b/g]}
        - {q: {contains: "y"}, want: [a/f]}
        - {q: {contains: 'x\ny', read_whole_file: true}, want: [a/f]}
        - {q: {excludes: "f*,x"}, want: [a/b/g]}
        - {q: {limit: 1}, want: [a/f]}
        - {q: {file_type: directory, size: 1g}, want: [a, a/b]}
    - {find: {paths: "{{ d }}", age: soon}, register: bad, ignore_errors: true}
    - {stat: {path: "{{ d }}/a/f", checksum_algorithm: md5, get_mime: false, get_attributes: false}, register: f}
    - {stat: {path: "{{ d }}/{{ item }}"}, loop: [a, l, .h, a/f/x], register: kinds, ignore_errors: true}
    - assert:
        that:
          - bad.msg == 'failed to process age' and f.stat.mimetype is undefined and f.stat.attr_flags is undefined
          - f.stat.checksum == text | hash('md5') and f.stat.readable and not f.stat.executable and f.stat.rgrp and not f.stat.roth
          - kinds.results[:3] | map(attribute='stat.mimetype') | list == ['inode/directory', 'inode/symlink', 'inode/x-empty']
          - kinds.results[3].msg == 'Not a directory'
      vars: {text: "x\ny\n"}
