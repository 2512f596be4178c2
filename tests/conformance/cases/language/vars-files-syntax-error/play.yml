- hosts: h1
  gather_facts: false
  vars_files: [cut-short.txt]
  tasks: [debug: ]
