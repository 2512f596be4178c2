- hosts: h1
  gather_facts: false
  tasks:
    - enlist: {wish: host}
    - enlist: {wish: group}
    - enlist: {wish: relay}
    - assert:
        that:
          - groups.recruits == ['h9'] and hostvars.h9.rank == 2
          - groups.veterans == ['h1']
          - "'intruder' not in groups.all"
