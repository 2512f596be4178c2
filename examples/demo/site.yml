# A small deployment that writes only below {{ base }}. `make demo` runs it.
- name: Deploy the shop
  hosts: all
  vars:
    root: "{{ base }}/{{ inventory_hostname }}"
    http_port: 8080
  tasks:
    - name: Make the folders
      ansible.builtin.file:
        path: "{{ root }}/{{ item }}"
        state: directory
        mode: "0755"
      loop: [bin, etc]

    - name: Write the configuration
      ansible.builtin.template:
        src: shop.conf.j2
        dest: "{{ root }}/etc/shop.conf"
        mode: "0644"
      notify: Reload the shop

    - name: Install the migration script
      ansible.builtin.copy:
        src: migrate.sh
        dest: "{{ root }}/bin/migrate"
        mode: "0755"

    - name: Migrate the database
      ansible.builtin.command: "{{ root }}/bin/migrate"
      register: migration

    - name: Report
      ansible.builtin.debug:
        msg: "{{ migration.stdout_lines | length }} migrations ran on {{ ansible_facts.system }}"

  handlers:
    - name: Reload the shop
      ansible.builtin.command: grep listen {{ root }}/etc/shop.conf
