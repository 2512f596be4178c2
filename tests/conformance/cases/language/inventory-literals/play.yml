- hosts: h1
  gather_facts: false
  tasks:
    - assert:
        that:
          - none_yet == [] and odd == ['...', '2j']
