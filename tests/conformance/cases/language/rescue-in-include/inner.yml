- block:
    - set_fact: {log: "{{ log }}{{ item }}"}
    - {fail: {msg: stop}, when: inventory_hostname == 'h2'}
  always:
    - set_fact: {log: "{{ log }}e"}
