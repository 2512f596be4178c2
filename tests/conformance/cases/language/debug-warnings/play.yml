- hosts: h1
  gather_facts: false
  vars:
    gone: "{{ omit }}"
  tasks:
    - {debug: {var: nowhere}, register: unknown}
    - {debug: {var: gone}, register: omitted}
    - {debug: {var: "{{ omit }}"}, register: bare}
    - {debug: {var: [gone]}, register: listed, ignore_errors: true}
    - assert:
        that:
          - unknown.warnings | length == 1 and omitted.warnings | length == 1
          - bare.msg == 'Hello world!' and listed is failed
