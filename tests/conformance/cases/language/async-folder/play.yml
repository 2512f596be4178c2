- hosts: h1
  gather_facts: false
  vars: {ansible_async_dir: "{{ base }}/h1/jobs"}
  tasks:
    - {command: echo done, async: 20, poll: 1}
    - {stat: {path: "{{ ansible_async_dir }}"}, register: folder}
    - {command: echo done, async: 20, poll: 0, register: job}
    - async_status: {jid: "{{ job.ansible_job_id }}"}
      vars: {ansible_async_dir: "{{ base }}/h1/other"}
      register: elsewhere
      ignore_errors: true
    - async_status: {jid: "{{ job.ansible_job_id }}"}
      vars: {ansible_async_dir: "{{ base }}/h1/./jobs/"}
      register: found
      until: found is finished
      retries: 20
      delay: 1
    - assert: {that: [folder.stat.isdir, elsewhere is failed, elsewhere.msg == 'could not find job']}
    - file: {path: "{{ ansible_async_dir }}", state: absent}
