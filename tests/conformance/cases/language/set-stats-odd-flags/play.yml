- hosts: h1
  gather_facts: false
  tasks:
    - set_stats: {data: {crates: 3}, aggregate: perhaps, per_host: sometimes}
      register: counted
    - assert: {that: [counted.ansible_stats.aggregate is false, counted.ansible_stats.per_host is false]}
