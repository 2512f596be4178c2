- hosts: h1
  gather_facts: false
  vars:
    ansible_facts_modules: [left_probe, right_probe]
    ansible_async_dir: "{{ base }}/h1/meet/jobs"
  tasks:
    - name: several modules run at once, so each meets the other
      gather_facts: {place: "{{ base }}/h1/meet/1", patience: 60}
    - assert: {that: [left_met, right_met]}
    - name: in turn, the first finds nobody
      gather_facts: {place: "{{ base }}/h1/meet/2", patience: 0.3, parallel: false}
    - assert: {that: [not left_met, right_met]}
    - name: the variable decides too
      gather_facts: {place: "{{ base }}/h1/meet/3", patience: 0.3}
      vars: {ansible_facts_parallel: false}
    - assert: {that: [not left_met, right_met]}
    - file: {path: "{{ base }}/h1/meet", state: absent}
