- hosts: h1:h2
  gather_facts: false
  roles:
    - {role: a, when: inventory_hostname == 'h1'}
    - b
  tasks:
    - import_role: {name: shared}
    - include_role: {name: shared, allow_duplicates: false}
    - include_role: {name: shared, allow_duplicates: false}
    - {include_role: {name: "{{ item }}"}, loop: [shared, shared]}
