- hosts: all
  gather_facts: false
  strategy: host_pinned
  tasks:
    - shell: echo {{ inventory_hostname }} >> {{ base }}/h1/order
    - shell: echo {{ inventory_hostname }} >> {{ base }}/h1/order
- hosts: h1
  gather_facts: false
  tasks:
    - assert: {that: "lookup('file', base ~ '/h1/order').split() == ['h1', 'h1', 'h2', 'h2', 'h3', 'h3']"}
