- hosts: h1
  gather_facts: false
  tasks:
    - {aged: , register: module}
    - {wary: , register: act}
    - {debug: {msg: "{{ module.old }} {{ module.old }} {{ module.dated }}"}, register: of_module}
    - {debug: {var: act.old}, register: of_action}
    - {debug: {var: module.fresh}, register: quiet}
    - assert:
        that:
          - act.warnings == ['mind the gap']
          - of_module.deprecations | map(attribute='msg') | list == ['use fresh', 'soon gone']
          - of_module.deprecations[0].version == '9.0.0'
          - of_module.deprecations[0].collection_name == 'acme.tools'
          - of_module.deprecations[0].date is undefined
          - of_module.deprecations[1].date == '2099-01-01'
          - of_action.deprecations | map(attribute='version') | list == ['8.0.0']
          - of_action.deprecations[0].collection_name == 'acme.tools'
          - quiet.deprecations is undefined
