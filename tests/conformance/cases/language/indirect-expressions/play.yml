- hosts: h1
  gather_facts: false
  vars: {c: "1 == 1", n: 1, cs: ["1 == 1", "n == 1"], names: [n, c], holes: {k: "{{ nope }}", j: 1}}
  tasks:
    - {debug: {}, when: "{{ c }}"}
    - {debug: {}, when: "{{ n == 2 }}"}
    - {debug: {}, when: "'{{ n }}' == '1'"}
    - assert: {that: "{{ cs }}"}
    - {debug: {var: "{{ item }}"}, loop: "{{ names }}", register: shown}
    - {debug: {var: holes}, register: holey}
    - {debug: {var: nope}}
    - {command: echo n == 1, register: out}
    - {debug: {}, when: "{{ out.stdout }}", ignore_errors: true, register: from_host}
    - {debug: {var: "{{ item }}"}, loop: "{{ out.stdout_lines }}", ignore_errors: true, register: from_loop}
    - {assert: {that: "{{ out.stdout_lines }}"}, ignore_errors: true, register: from_list}
    - {debug: {}, when: "{{ lookup('pipe', 'echo true') }}", ignore_errors: true, register: from_lookup}
    - set_fact: {"{{ names[0] }}_copy": 2}
    - assert:
        that:
          - shown.results[0].n == 1 and holey.holes.j == 1 and n_copy == 2
          - from_host is failed and from_loop is failed and from_list is failed and from_lookup is failed
