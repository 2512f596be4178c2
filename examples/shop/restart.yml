- name: Restart the shop
  hosts: web
  gather_facts: false
  serial: 1
  tasks:
    - name: Let open requests finish
      ansible.builtin.command: sleep 0.2
      changed_when: false
      when: drain

    - name: Restart it
      ansible.builtin.debug:
        msg: "A real shop would restart on {{ inventory_hostname }} now, because: {{ reason }}"
