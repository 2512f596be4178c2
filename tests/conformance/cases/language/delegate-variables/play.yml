- hosts: h1
  gather_facts: false
  tasks:
    - assert:
        that:
          - ansible_host == 'h2' and ansible_port == 2202 and colour is undefined
          - ansible_delegated_vars.h2.colour == 'blue'
      delegate_to: h2
    - {debug: {}, delegate_to: "{{ item }}", when: ansible_host == 'h3', loop: [h2, h3], register: chosen}
    - assert: {that: [chosen.results.0 is skipped, chosen.results.1 is not skipped, ansible_delegated_vars is undefined]}
    - {assert: {that: ansible_host == 'localhost'}, delegate_to: localhost}
    - {assert: {that: ansible_host == 'own'}, delegate_to: localhost, vars: {ansible_host: own}}
    - {debug: {}, delegate_to: "{{ '' }}", ignore_errors: true}
    - {debug: {}, delegate_to: "{{ none }}", ignore_errors: true}
    - {debug: {}, delegate_to: "{{ omit }}"}
