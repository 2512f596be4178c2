- hosts: h1
  gather_facts: false
  tasks: [debug: ]
  handlers:
    - block:
        - block: [{name: reload, debug: }]
