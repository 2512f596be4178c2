- {hosts: all, gather_facts: false, tasks: [{fail: {}, when: inventory_hostname == 'h1'}]}
- {hosts: h1, gather_facts: false, tasks: [debug: {}]}
- {hosts: nobody, gather_facts: false, tasks: [debug: {}]}
- hosts: all
  gather_facts: false
  tasks:
    - assert: {that: ["ansible_play_hosts == ['h2', 'h3']", "ansible_play_hosts_all == ['h1', 'h2', 'h3']"]}
    - {meta: end_host, when: inventory_hostname == 'h2'}
    - assert: {that: "ansible_play_hosts == ['h3']"}
