- name: Call a third-party plugin
  hosts: all
  gather_facts: false
  tasks:
    - name: Post a notice
      drover.notice.post:
        text: "{{ inventory_hostname }} is managed by Drover"
        path: "{{ notice_path | default('/etc/motd') }}"
