- hosts: all
  gather_facts: false
  order: reverse_sorted
  serial: 2
  tasks:
    - set_fact: {batch: "{{ ansible_play_batch }}"}
    - {meta: end_batch, when: inventory_hostname == 'h3'}
    - set_fact: {finished: true}
- hosts: all
  gather_facts: false
  serial: 1
  tasks:
    - assert: {that: ["hostvars.h2.batch == ['h3', 'h2']", hostvars.h1.finished, hostvars.h2.finished is undefined]}
    - {meta: end_play, when: inventory_hostname == 'h2'}
    - debug:
