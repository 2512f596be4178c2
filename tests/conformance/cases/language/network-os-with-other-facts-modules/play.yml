- hosts: h1
  gather_facts: false
  tasks:
    - gather_facts: {gather_subset: min}
      vars: {ansible_network_os: nosuch, ansible_facts_modules: [smart, setup]}
    - assert: {that: ansible_facts.hostname is defined}
