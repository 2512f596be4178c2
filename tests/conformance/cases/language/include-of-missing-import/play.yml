- name: an include whose own import is missing fails only the hosts that take it
  hosts: all
  gather_facts: false
  tasks:
    - {include_tasks: imports_file.yml, when: inventory_hostname == "h1"}
    - block: [{include_tasks: imports_role.yml, when: inventory_hostname == "h2"}]
      always: [debug: {msg: always}]
    - debug: {msg: last}
