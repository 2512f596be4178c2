# The rescue of a run_once task is for the host that ran it. The others run always, and leave the play.
- hosts: h1,h2
  gather_facts: false
  tasks:
    - block:
        - block:
            - {fail: , run_once: true}
            - debug: msg=body
          rescue: [debug: msg=rescue]
          always: [debug: msg=always]
        - debug: msg=between
      always: [debug: msg=outer-always]
    - debug: msg=after
- hosts: h1,h2
  gather_facts: false
  tasks: [debug: msg=play2]
- name: from a block further in, every host reaches the rescue
  hosts: h1,h3
  gather_facts: false
  tasks:
    - block:
        - block: [{fail: , run_once: true}]
      rescue: [debug: msg=rescue]
    - debug: msg=after
