- hosts: h1
  gather_facts: false
  check_mode: true
  vars: {ansible_async_dir: "{{ base }}/h1/jobs", made: "{{ base }}/h1/made"}
  tasks:
    - {file: {path: "{{ made }}", state: touch}, async: 20, poll: 1, register: touched}
    - {command: "touch {{ made }}", async: 20, poll: 1, register: ran}
    - {stat: {path: "{{ made }}"}, register: found}
    - assert: {that: [touched is changed, ran is skipped, not found.stat.exists]}
    - {file: {path: "{{ ansible_async_dir }}", state: absent}, check_mode: false}
