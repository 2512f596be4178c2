- hosts: h1
  gather_facts: false
  tasks:
    - {command: sleep 30, timeout: 1, register: slow, failed_when: false, ignore_errors: true}
    - {pause: {seconds: 30}, timeout: 1, register: paused, ignore_errors: true}
    - {command: echo hidden, no_log: true, register: quiet}
    - {pause: {prompt: Go on}, register: asked}
    - action: "{{ 'com' ~ 'mand' }} echo late"
      register: late
    - {command: "{{ given }}", vars: {given: echo whole}, register: whole}
    - {ping: {}, args: "{{ {'data': 'dynamic'} }}", register: dynamic}
    - assert:
        that:
          - slow is failed and slow is timedout and slow.timedout.period == 1 and paused is timedout
          - quiet.stdout == 'hidden' and asked.user_input == '' and late.stdout == 'late'
          - whole.stdout == 'whole' and dynamic.ping == 'dynamic'
