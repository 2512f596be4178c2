- hosts: all
  gather_facts: false
  tasks:
    - ansible.builtin.command: cat /srv/default/index.html /srv/reloads
      register: found
      failed_when: found.stdout_lines != ['shop', 'reloaded']
