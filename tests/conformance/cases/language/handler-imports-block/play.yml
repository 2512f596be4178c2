- hosts: h1
  gather_facts: false
  tasks:
    - {debug: , changed_when: true, notify: [outer, inner, both]}
  handlers:
    - block:
        - {name: outer, debug: }
        - import_tasks: more.yml
    - {name: both, include_tasks: more.yml}
