- name: Deploy the shop
  hosts: web
  gather_facts: false
  tasks:
    - name: Make its folder
      ansible.builtin.file:
        path: "{{ shop_dir }}"
        state: directory
        mode: "0755"

    - name: Write its settings
      ansible.builtin.template:
        src: shop.conf.j2
        dest: "{{ shop_dir }}/shop.conf"
        mode: "0644"
