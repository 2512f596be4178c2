- hosts: h1
  gather_facts: false
  vars:
    d: "{{ base }}/{{ inventory_hostname }}"
  tasks:
    - shell: cd {{ d }}; mkdir private existing; touch private/f setuid; chmod 700 private; chmod 4755 setuid
    - copy: {src: "{{ d }}/private/", dest: "{{ d }}/new", remote_src: true}
    - copy: {src: "{{ d }}/private", dest: "{{ d }}/above", remote_src: true}
    - copy: {src: "{{ d }}/private/", dest: "{{ d }}/existing", remote_src: true, mode: preserve}
    - {stat: {path: "{{ d }}/{{ item }}"}, loop: [new, above, above/private, existing, setuid], register: all}
    - assert:
        that: all.results | map(attribute='stat.mode') | list == ['0700', '0755', '0700', '0700', '4755']
