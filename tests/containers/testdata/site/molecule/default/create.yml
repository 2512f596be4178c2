- hosts: localhost
  gather_facts: false
  tasks:
    - ansible.builtin.command: podman run --detach --stop-signal KILL --name {{ item.name }} small /bin/sleep 3600
      loop: "{{ molecule_yml.platforms }}"
