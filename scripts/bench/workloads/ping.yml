# The least that a task can do: once on cold connections, and once on open ones.
- name: Reach every host
  hosts: all
  gather_facts: false
  tasks:
    - {name: Connect, ping: {}, tags: first}
    - {name: Again, ping: {}}
