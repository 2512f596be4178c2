- hosts: h1
  gather_facts: false
  vars: {why: no room}
  roles: [outer]
  tasks:
    - block:
        - fail: {msg: "{{ why }}"}
      rescue:
        - assert: {that: ansible_failed_task.args.msg == 'no room'}
