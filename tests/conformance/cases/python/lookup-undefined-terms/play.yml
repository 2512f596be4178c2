- hosts: h1
  gather_facts: false
  vars:
    broken: "{{ 1 / 0 }}"
  tasks:
    - assert:
        that:
          - lookup('last_of', [nowhere, 'kept']) == 'kept'
          - lookup('last_of', ['kept', nowhere]) | default('none') == 'none'
          - lookup('last_of', nowhere) is undefined
    - {debug: {msg: "{{ lookup('last_of', [broken]) | default('hidden') }}"}, register: fault, ignore_errors: true}
    - assert: {that: fault is failed}
