- hosts: all
  tasks:
    - copy: {content: "{{ ansible_facts.system }}", dest: /srv/made, owner: app}
      become: true
    - command: cat /srv/made
      register: made
    - command: id
      become: true
      become_user: app
      register: became
    - shell: echo "$(id -u) $HOME $PWD ${FROM_IMAGE:-none} ${EXTRA:-none}" /.drover*
      register: plain
    - shell: (sleep 4242 &); sleep 4242
      timeout: 1
      register: slow
      ignore_errors: true
    - meta: reset_connection
    - command: cat /srv/made
      async: 60
      poll: 1
    - assert:
        that:
          - made.stdout == 'Linux'
          - became.stdout == 'uid=1500(app) gid=1500(app) groups=1500(app),50(staff)'
          - plain.stdout == expected ~ ' /.drover*'
          - slow is failed
