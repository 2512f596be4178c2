- hosts: h1:h2
  gather_facts: false
  vars:
    d: "{{ base }}/{{ inventory_hostname }}"
    greeting: "hello {{ inventory_hostname }}"
  roles: [site]
