- hosts: h1
  gather_facts: false
  tasks:
    - assert: {that: ansible_facts.rack == 'r7'}
    - set_fact: {shelf: 3, cacheable: true}
    - assert: {that: "'shelf' in lookup('file', playbook_dir ~ '/kept.txt') and 'r7' in lookup('file', playbook_dir ~ '/kept.txt')"}
