- name: after clear_host_errors, a host that was unreachable takes the rest of the play
  hosts: h1,h2
  gather_facts: false
  tasks:
    - include_tasks: inner.yml
      loop: [one, two]
    - meta: clear_host_errors
    - assert: {that: "seen == ['one', 'two']"}
