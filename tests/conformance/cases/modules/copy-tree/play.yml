- hosts: h1
  gather_facts: false
  vars:
    d: "{{ base }}/{{ inventory_hostname }}"
  tasks:
    - shell: |
        mkdir -p src/sub src/empty one
        echo a > src/a; echo b > src/sub/b; chmod 750 src/a; echo x > one/x
        ln -s a src/link; ln -s sub src/dirlink; ln -s nowhere src/dangling
      args: {chdir: "{{ d }}"}
    - {copy: &t {src: "{{ d }}/src", dest: "{{ d }}/t", mode: "0640", directory_mode: "0750"}, check_mode: true, register: dry}
    - {stat: {path: "{{ d }}/t"}, register: untouched}
    - {copy: *t, register: first}
    - {copy: *t, register: second}
    - copy: {content: "B\n", dest: "{{ d }}/t/src/sub/b"}
    - {copy: {<<: *t, force: false}, register: unforced}
    - {copy: *t, register: repaired}
    - copy: {src: "{{ d }}/src/", dest: "{{ d }}/kept", local_follow: false, mode: preserve}
    - {copy: {src: "{{ d }}/one", dest: "{{ d }}/single"}, register: single}
    - {copy: {src: "{{ d }}/one/x", dest: "{{ d }}/new/dirs/", directory_mode: "0700"}, register: into}
    - {copy: &r {src: "{{ d }}/kept/sub", dest: "{{ d }}/near", remote_src: true}, register: near}
    - {copy: *r, register: near_again}
    - {shell: "find t kept new near -printf '%p %y %m\n' | LC_ALL=C sort; cat t/src/sub/b", args: {chdir: "{{ d }}"}, register: out}
    - assert:
        that:
          - dry is changed and not untouched.stat.exists and first is changed and second is not changed
          - first.dest == d ~ '/t/' and unforced is not changed and repaired is changed
          - single.dest == d ~ '/single/one/x' and single.size == 2 and into.dest == d ~ '/new/dirs/x'
          - near is changed and near.state == 'directory' and near.checksum is none and near_again is not changed
          - out.stdout_lines == want
      vars:
        want: [kept d 755, kept/a f 750, kept/dangling l 777, kept/dirlink l 777, kept/empty d 755, kept/link l 777,
          kept/sub d 755, kept/sub/b f 644, near d 755, near/sub d 755, near/sub/b f 644, new d 700, new/dirs d 700,
          new/dirs/x f 644, t d 750, t/src d 750, t/src/a f 640, t/src/dangling l 777, t/src/dirlink d 750,
          t/src/dirlink/b f 640, t/src/empty d 750, t/src/link f 640, t/src/sub d 750, t/src/sub/b f 640, b]
