- hosts: h1
  gather_facts: false
  tasks:
    - ping:
    - {action: "{{ 'tempfile' }}", register: refused, ignore_errors: true}
    - assert: {that: refused is failed}
