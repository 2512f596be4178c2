- hosts: h1
  gather_subset: [min]
  environment: {PATH: "{{ ansible_env.PATH }}:/added", PLAIN: given}
  tasks:
    - assert: {that: ["ansible_facts.env.PLAIN == 'given'", "'/added' not in ansible_facts.env.PATH"]}
    - {gather_facts: {parallel: false}, register: gathered}
    - assert: {that: gathered.ansible_facts.ansible_system == 'Linux'}
    - {shell: echo $0, vars: {ansible_shell_executable: /bin/bash}, register: chosen}
    - {shell: echo $0, register: usual}
    - {stat: {name: "{{ item }}"}, loop: [/, /nothing], register: looked}
    - assert:
        that:
          - chosen.stdout == '/bin/bash' and usual.stdout == ansible_shell_executable == '/bin/sh'
          - looked.results | map(attribute='invocation.module_args.path') | list == ['/', '/nothing']
- hosts: h2
  vars: {ansible_facts_modules: [setup, site_facts]}
  tasks:
    - assert: {that: ansible_facts.system == 'Linux' and ansible_facts.site == 'north'}
