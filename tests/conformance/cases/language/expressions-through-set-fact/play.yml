- hosts: h1
  gather_facts: false
  vars: {size: 1, written: size == 1}
  tasks:
    - {command: echo size == 1, register: out}
    - set_fact: {direct: size == 1, passed_on: "{{ written }}", which: size, listed: [size == 1], heard: "{{ out.stdout }}"}
    - {debug: {}, when: "{{ direct }}"}
    - {debug: {}, when: "{{ passed_on }}"}
    - assert: {that: "{{ listed }}"}
    - {debug: {var: "{{ which }}"}, register: shown}
    - assert: {that: shown.size == 1}
    - {debug: {}, when: "{{ heard }}", ignore_errors: true}
    # A name that held the user's text, and now holds a host's.
    - set_fact: {direct: "{{ out.stdout }}"}
    - {debug: {}, when: "{{ direct }}", ignore_errors: true}
    - set_fact: {passed_on: "{{ item }}"}
      loop: [size == 1, "{{ out.stdout }}"]
    - {debug: {}, when: "{{ passed_on }}", ignore_errors: true}
    - {command: echo true, register: listed}
    - {debug: {}, when: "{{ listed.stdout }}", ignore_errors: true}
    - group_by: {key: "{{ listed.stdout }}"}
    - {debug: {}, when: "{{ group_names | select('eq', 'true') | first }}", ignore_errors: true}
