- hosts: h1
  gather_facts: false
  vars: {log: []}
  tasks:
    - include_role: {name: late}
    - {debug: {}, changed_when: true, notify: [same, included, from role, backwards]}
    - meta: flush_handlers
    - debug: var=log
    - assert: {that: "log == ['first', 'in', 'backwards', 'role']"}
    - meta: flush_handlers
    - assert: {that: "log[4:] == ['early']"}
  handlers:
    - {name: early, set_fact: {log: "{{ log + ['early'] }}"}}
    - {name: same, set_fact: {log: "{{ log + ['first'] }}"}}
    - {name: same, set_fact: {log: "{{ log + ['second'] }}"}}
    - {name: included, include_tasks: in.yml}
    - {name: backwards, set_fact: {log: "{{ log + ['backwards'] }}"}, changed_when: true, notify: early}
