- hosts: h1
  gather_facts: false
  ignore_errors: true
  vars: {extra: {mgs: hello}, rc: 3}
  tasks:
    - debug: {mgs: hello}
    - assert: {that: true, mgs: hello}
    - pause: {second: 1}
    - group_by: {key: g, parent: all}
    - set_stats: {data: {a: 1}, perhost: true}
    - wait_for_connection: {time_out: 1}
    - {debug: {}, args: "{{ extra }}"}
    - {debug: {}, async: 5}
    - {copy: {content: x, dest: "{{ base }}/h1/x"}, async: 5}
    - {command: "true", become: true, become_method: nothing}
    - debug: {msg: hello, mgs: "{{ omit }}"}
    - wait_for_connection: {timeout: 20}
    # What debug shows is neither a status nor facts.
    - debug: {var: rc}
    - debug: {var: ansible_facts}
      vars: {ansible_facts: {shown: 1}}
    - assert: {that: shown is undefined}
    - debug:
      when:
        - true
        -
