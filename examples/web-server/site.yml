# Takes a bare Debian host, which needs no Python, to a serving nginx.
#
#   drover play examples/web-server/site.yml --enrolled --limit HOST
- name: Serve the site
  hosts: all
  become: true
  vars:
    site: shop
    http_port: 80
    root: /srv/{{ site }}
  tasks:
    - name: Install the packages
      ansible.builtin.apt:
        name: [nginx-light, cron]
        update_cache: true
        cache_valid_time: 86400

    - name: Make the site's group
      ansible.builtin.group:
        name: "{{ site }}"
        system: true

    - name: Make the site's user
      ansible.builtin.user:
        name: "{{ site }}"
        group: "{{ site }}"
        system: true
        home: "{{ root }}"
        create_home: false
        shell: /usr/sbin/nologin

    - name: Make the folders
      ansible.builtin.file:
        path: "{{ item }}"
        state: directory
        owner: "{{ site }}"
        group: "{{ site }}"
        mode: "0755"
      loop:
        - "{{ root }}"
        - "{{ root }}/public"
        - "{{ root }}/uploads"

    - name: Write the home page
      ansible.builtin.template:
        src: index.html.j2
        dest: "{{ root }}/public/index.html"
        owner: "{{ site }}"
        mode: "0644"

    - name: Configure the site
      ansible.builtin.template:
        src: site.conf.j2
        dest: /etc/nginx/sites-available/{{ site }}
        mode: "0644"
      notify: Reload nginx

    - name: Turn the site on
      ansible.builtin.file:
        src: /etc/nginx/sites-available/{{ site }}
        path: /etc/nginx/sites-enabled/{{ site }}
        state: link
      notify: Reload nginx

    - name: Turn the default site off
      ansible.builtin.file:
        path: /etc/nginx/sites-enabled/default
        state: absent
      notify: Reload nginx

    - name: Hide nginx's version
      ansible.builtin.lineinfile:
        path: /etc/nginx/nginx.conf
        regexp: '^\s*#?\s*server_tokens '
        line: "\tserver_tokens off;"
        insertafter: '^http \{'
        validate: nginx -t -c %s
      notify: Reload nginx

    - name: Sweep old uploads each night
      ansible.builtin.cron:
        name: sweep uploads
        user: "{{ site }}"
        hour: "3"
        minute: "15"
        job: find {{ root }}/uploads -type f -mtime +7 -delete

    - name: Start the services
      ansible.builtin.service:
        name: "{{ item }}"
        state: started
        enabled: true
      loop: [nginx, cron]

  handlers:
    - name: Reload nginx
      ansible.builtin.service:
        name: nginx
        state: reloaded
