- hosts: h1
  gather_facts: false
  vars:
    d: "{{ base }}/{{ inventory_hostname }}"
  tasks:
    - shell: echo old > real; chmod 600 real; for l in followed replaced same unforced; do ln -s real $l; done; ln -s nowhere dangling; mkdir dir; ln -s dir dirlink
      args: {chdir: "{{ d }}"}
    - {copy: {content: "old\n", dest: "{{ d }}/same"}, register: same}
    - {copy: {content: new, dest: "{{ d }}/unforced", force: false}, register: unforced}
    - {copy: {content: new, dest: "{{ d }}/replaced"}}
    - {copy: &f {content: through, dest: "{{ d }}/followed", follow: true}, register: followed}
    - {copy: *f, register: again}
    - {copy: {content: x, dest: "{{ d }}/dangling", follow: true}}
    - {copy: {src: "{{ d }}/real", dest: "{{ d }}/dirlink", remote_src: true}, register: into}
    - {shell: "for f in real followed replaced same unforced dangling dir/real; do stat -c '%F %a' $f; done; cat real", args: {chdir: "{{ d }}"}, register: out}
    - assert:
        that:
          - same is changed and unforced is not changed and followed is changed and again is not changed
          - into.dest == d ~ '/dirlink/real'
          - out.stdout_lines == want
      vars:
        want: [regular file 600, symbolic link 777, regular file 644, regular file 644, symbolic link 777, regular file 644, regular file 644, through]
