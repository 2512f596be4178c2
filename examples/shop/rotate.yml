- name: Rotate a password
  hosts: web
  gather_facts: false
  tasks:
    - name: Set it
      ansible.builtin.debug:
        msg: "A real shop would set the password of {{ user }} to {{ password }}, which the output hides"
