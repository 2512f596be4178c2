- hosts: h1
  gather_facts: false
  tasks:
    - debug: {}
      loop: [{name: a}, {}]
      loop_control: {label: "{{ item.name }}"}
      when: item.name is defined
      register: shown
      ignore_errors: true
    - assert: {that: [shown is failed, "shown.results[1] is failed"]}
