- hosts: all
  gather_facts: false
  vars: {log: ""}
  tasks:
    - block:
        - include_tasks: inner.yml
          loop: [1, 2]
        - set_fact: {log: "{{ log }}n"}
      rescue:
        - set_fact: {log: "{{ log }}r{{ ansible_failed_result.msg }}"}
      always:
        - include_tasks: missing.yml
          when: inventory_hostname == 'h3'
        - set_fact: {log: "{{ log }}a"}
    - assert:
        that: "groups.all | map('extract', hostvars, 'log') == ['1e2ena', '1erstopa', '1e2en']"
