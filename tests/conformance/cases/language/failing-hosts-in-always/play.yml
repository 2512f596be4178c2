- hosts: all
  gather_facts: false
  tasks:
    - block:
        - {fail: {}, when: inventory_hostname == 'h2'}
        - assert: {that: ansible_play_hosts | length == 3}
      rescue: [debug: {}]
    - block:
        - {fail: {}, when: inventory_hostname == 'h2'}
      always:
        - assert: {that: "ansible_play_hosts == ['h1', 'h3'] and ansible_play_batch == ['h1', 'h3']"}
- hosts: all
  gather_facts: false
  tasks:
    - block: [fail: {}]
      always: [meta: clear_host_errors]
    - debug:
- hosts: all
  gather_facts: false
  tasks:
    - debug:
