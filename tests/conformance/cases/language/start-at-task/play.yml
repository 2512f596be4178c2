- {hosts: h1, gather_facts: false, tasks: [fail: {}]}
- hosts: h1:h2
  gather_facts: false
  pre_tasks: [fail: {}]
  roles: [r]
  tasks: [debug: {}]
- {hosts: h3, gather_facts: false, tasks: [debug: {}]}
