# Fifty small files from one template.
- name: Render in a loop
  hosts: all
  gather_facts: false
  tasks:
    - name: Render each
      template: {src: item.conf.j2, dest: "{{ base }}/{{ inventory_hostname }}-{{ item }}.conf", mode: "0644"}
      loop: "{{ range(50) | list }}"
