- name: Reload
  ansible.builtin.shell: echo reloaded >>/srv/reloads
