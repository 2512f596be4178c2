- hosts: all
  gather_facts: false
  tasks:
    - include_role: {name: site}
      vars: {title: first}
    - include_role: {name: site}
      vars: {title: "site {{ item }}"}
      loop: [a, b]
    - meta: flush_handlers
    - assert: {that: "reloaded == ['site b', 'b']"}
    - {debug: {}, changed_when: true, notify: "site : any change"}
    - meta: flush_handlers
    - assert: {that: heard}
