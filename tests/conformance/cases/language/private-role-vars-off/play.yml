# Spelled out, the setting makes included roles public too.
- hosts: all
  gather_facts: false
  tasks:
    - assert: {that: shared_var is undefined}
    - include_role: {name: shared}
    - include_role: {name: kept, public: false}
    - assert: {that: shared_var == 1 and kept_var is undefined}
