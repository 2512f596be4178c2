# Each task's answer is compared with the one that Ansible gave, in want.txt.
- hosts: all
  gather_facts: false
  remote_user: deploy
  tasks:
    - {command: surroundings, register: login}
    - {command: surroundings, register: root_login, remote_user: root}
    - {command: surroundings, register: own_umask, remote_user: brief}
    - {command: surroundings, register: sudo_root, become: true}
    - {command: surroundings, register: sudo_worker, become: true, become_user: worker}
    - {command: surroundings, register: sudo_keep, become: true, become_flags: -H -S -n -E}
    - {command: surroundings, register: sudo_login, become: true, become_user: worker, become_flags: -H -S -n -i}
    - {command: surroundings, register: same_user, become: true, become_user: deploy}
    - {shell: ulimit -Sn, register: open_files, vars: {ansible_python_module_rlimit_nofile: 1500}}
    - {command: systemctl --user is-active default.target, register: user_services}

    - {copy: {content: "pwd\n", dest: relative.sh}}
    - {shell: stat -c %a relative.sh; sh relative.sh, become: true, register: new_file}
    - setup: {gather_subset: ["!all", "!min", env]}

    - {shell: echo done, async: 60, poll: 0, register: job}
    - {async_status: {jid: "{{ job.ansible_job_id }}"}, register: status, until: status is finished, retries: 100, delay: 0.2}
    - {slurp: {src: "~/.ansible_async/{{ job.ansible_job_id }}"}, register: job_file}
    - async_status: {jid: "{{ job.ansible_job_id }}", mode: cleanup}
    - {stat: {path: "{{ job.results_file }}"}, register: erased}

    - name: Change what logins get
      become: true
      shell: |
        usermod --append --groups late deploy
        usermod --append --groups late worker
        echo LATE=yes >>/etc/environment
        echo 'LANG=POSIX' >/etc/default/locale
        sed -i 's/^UMASK.*/UMASK 027/' /etc/login.defs
        printf 'deploy soft nofile 2500\nworker soft nofile 2600\n' >/etc/security/limits.d/zz.conf
    - {command: surroundings, register: old_login}
    - {command: surroundings, register: next_sudo, become: true, become_user: worker}
    - meta: reset_connection
    - {command: surroundings, register: new_login}
    - {command: surroundings, register: new_sudo, become: true, become_user: worker}

    - {ping: {}, remote_user: gone, ignore_unreachable: true, register: expired}

    - name: Write the answers down
      delegate_to: localhost
      vars:
        names: [login, root_login, own_umask, sudo_root, sudo_worker, sudo_keep, sudo_login, same_user, open_files,
                user_services, new_file, old_login, next_sudo, new_login, new_sudo]
      copy:
        dest: "{{ out }}"
        content: |
          {% for name in names %}
          {{ name }}: {{ lookup('vars', name).stdout_lines | join(' ') | trim }}
          {% endfor %}
          pwd fact: {{ ansible_facts.env.PWD }}
          job: {{ job.results_file | dirname }} {{ (job_file.content | b64decode | from_json).stdout }} {{ erased.stat.exists }}
          expired runs: {{ expired is reachable and expired is not failed }}
