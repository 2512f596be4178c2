- hosts: localhost
  gather_facts: false
  tasks:
    - ansible.builtin.command: podman rm --force --ignore {{ item.name }}
      loop: "{{ molecule_yml.platforms }}"
