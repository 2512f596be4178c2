- hosts: h1:h2
  gather_facts: false
  vars:
    d: "{{ base }}/{{ inventory_hostname }}"
  tasks:
    - {probe: {secret: hunter2, unclosed: "{{ d }}/unclosed"}, environment: {SHADE: dark}, register: first}
    - {probe: {}, check_mode: true, diff: true, register: second}
    - {probe: {}, register: third}
    - {no_check: {}, check_mode: true, register: unchecked}
    - {probe: {fail: true}, register: failing, ignore_errors: true}
    - {shell: "cat {{ d }}/unclosed && test -d {{ d }}/unclosed.exit", changed_when: false, register: left}
    - assert:
        that:
          - first.shade == 'dark' and second.shade is none and first.echo == '<********>'
          - first.seen == [none, none, false] and second.seen == first.seen and third.seen == first.seen
          - second.check and not third.check and second.diff.after[0] == 'b' and not third.diff
          - third.stdout_lines == ['one', 'two'] and third.template | length == 11 and third.warnings == ['take care']
          - left.stdout == 'written'
          - unchecked is skipped and failing.msg == 'as asked' and failing.rc == 5
    - name: A package that is installed between two tasks is found
      environment: {PYTHONPATH: "{{ d }}/site"}
      block:
        - {probe: {load: fresh}, register: before, ignore_errors: true}
        - copy: {dest: "{{ d }}/site/", src: fresh.py}
        - {probe: {load: fresh}, register: after}
    - {probe: {sleep: 0.1}, async: 60, poll: 1, register: polled}
    - {probe: {}, async: 60, poll: 0, register: job}
    - {async_status: {jid: "{{ job.ansible_job_id }}"}, register: done, until: done is finished, retries: 60, delay: 1}
    - {probe: {sleep: 30}, timeout: 2, register: slow, ignore_errors: true}
    - {probe: {}, register: last}
    - assert:
        that:
          - before is failed and 'fresh' in before.msg and after.loaded == 42
          - polled is finished and polled.stdout_lines == ['one', 'two'] and done.echo == '<None>'
          - slow is timedout and last is changed
