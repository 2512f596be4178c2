# A loop of items that don't depend on one another.
#   -e base=DIR -e count=N
- name: Make many folders
  hosts: all
  gather_facts: false
  tasks:
    - name: Make each
      file:
        path: "{{ base }}/{{ inventory_hostname }}/{{ item }}"
        state: directory
      loop: "{{ range(count | int) | list }}"
