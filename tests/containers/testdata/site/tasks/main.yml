- name: Make the folders
  ansible.builtin.file: {path: "/srv/{{ item }}", state: directory, owner: app, mode: "0750"}
  loop: "{{ site_names }}"
- name: Write the settings
  ansible.builtin.template: {src: site.conf.j2, dest: "/srv/{{ item }}/site.conf", mode: "0644"}
  loop: "{{ site_names }}"
  notify: Reload
- name: Write the pages
  ansible.builtin.copy: {content: "{{ item }}\n", dest: "/srv/{{ item }}/index.html", mode: "0644"}
  loop: "{{ site_names }}"
- name: Set the limits
  ansible.builtin.lineinfile: {path: /srv/limits, regexp: "^{{ item.key }}=", line: "{{ item.key }}={{ item.value }}", create: true}
  loop: "{{ site_limits | dict2items }}"
- name: Link the first site
  ansible.builtin.file: {src: /srv/shop, dest: /srv/default, state: link}
