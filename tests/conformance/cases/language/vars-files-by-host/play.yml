- hosts: h1:h2
  gather_facts: false
  vars_files:
    - ["{{ inventory_hostname }}.yml", default.yml]
    - "{{ next }}.yml"
  tasks:
    - assert: {that: ["who == ('own' if inventory_hostname == 'h1' else 'default')", more == 1]}
