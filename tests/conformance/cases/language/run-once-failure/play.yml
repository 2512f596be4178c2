- hosts: h1:h2
  gather_facts: false
  tasks:
    - {debug: {}, changed_when: true, run_once: true, notify: note}
    - meta: flush_handlers
    - {fail: {}, run_once: true}
    - debug:
  handlers:
    - {name: note, debug: {}}
- {hosts: h3, gather_facts: false, tasks: [debug: {}]}
