- hosts: h1
  gather_facts: false
  vars: {which: items, word: plum}
  tasks:
    - debug: {msg: "{{ lookup('{{ which }}', 'plum') }}"}
      register: nested
      ignore_errors: true
    - debug: {msg: "{{ lookup(which, '{{ word }}') }}"}
      register: named
    - assert: {that: [nested is failed, named.msg == 'plum']}
