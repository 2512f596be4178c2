- hosts: h1
  gather_facts: false
  vars: {dir: "{{ base }}/h1"}
  tasks:
    - shell: mkdir top other && ln -s ../other top/link && echo '{"bare":1}' > top/plain && echo '{"linked":2}' > other/v.yml
      args: {chdir: "{{ dir }}"}
    - include_vars: {dir: "{{ dir }}/top", extensions: ["", yml]}
    - assert: {that: bare == 1 and linked == 2}
