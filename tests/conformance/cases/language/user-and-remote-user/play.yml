- hosts: h1
  gather_facts: false
  user: ann
  remote_user: bob
  tasks: [debug: ]
