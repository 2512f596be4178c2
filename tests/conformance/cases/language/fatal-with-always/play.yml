- hosts: all
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - block:
        - {fail: {}, when: inventory_hostname == 'h2'}
        - debug:
      always:
        - debug:
    - debug:
- {hosts: all, gather_facts: false, tasks: [debug: {}]}
