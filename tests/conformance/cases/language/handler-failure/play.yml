- hosts: all
  gather_facts: false
  tasks:
    - {debug: {}, changed_when: true, notify: [one, two]}
    - block:
        - meta: flush_handlers
      rescue:
        - set_fact: {rescued: true}
    - assert: {that: "(rescued is defined) == (inventory_hostname == 'h2')"}
    - {debug: {}, changed_when: true, notify: last}
  post_tasks:
    - debug:
  handlers:
    - {name: one, fail: {}, when: inventory_hostname == 'h2'}
    - {name: two, set_fact: {two: true}}
    - {name: last, fail: {}, when: inventory_hostname == 'h3'}
