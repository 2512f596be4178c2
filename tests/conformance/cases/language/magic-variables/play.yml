- name: "Play {{ 1 }}"
  hosts: h1
  gather_facts: false
  remote_user: "{{ omit }}"
  vars: {only_in_play: 1}
  roles: [outer]
  tasks:
    - assert:
        that:
          - ansible_play_name == 'Play 1' and ansible_host == 'h1' and ansible_limit is undefined
          - hostvars.h1.only_in_play is undefined and hostvars.h2.inventory_hostname_short == 'h2'
          - hostvars | list == ['h1', 'h2', 'h3'] and hostvars.localhost.ansible_connection == 'local'
          - hostvars.h2.base == base and hostvars.h2.playbook_dir == playbook_dir and 'nope' not in hostvars
          - ansible_facts == {} and group_names == ['ungrouped'] and ansible_version.full is version('2.20', '>=')
          - inventory_dir == playbook_dir and vars['only_in_play'] == 1 and ansible_search_path == [playbook_dir]
          - parents == ['outer'] and ansible_run_tags | list == ['all']
    - {set_fact: {on_local: 1}, delegate_to: localhost, delegate_facts: true}
    - assert: {that: hostvars.localhost.on_local == 1}
