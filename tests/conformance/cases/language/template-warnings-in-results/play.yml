- hosts: h1
  gather_facts: false
  tasks:
    - {debug: {msg: "{{ query('fileglob', 'nowhere/*') + query('fileglob', 'nowhere/*') }}"}, register: in_argument}
    - {ping: , when: "query('fileglob', 'nowhere/*') | length > 0", register: in_when}
    - {ping: , changed_when: "query('fileglob', 'nowhere/*') | length > 0", register: in_changed_when}
    - ping: {data: "{{ query('fileglob', 'nowhere/*') | length if item == 2 else 0 }}"}
      loop: [1, 2, 3]
      register: in_item
    - {ping: , loop: "{{ query('fileglob', 'nowhere/*') + [1] }}", register: in_items}
    - lineinfile: {path: "{{ base }}/h1/list", regexp: "", line: "{{ item }}", create: true}
      loop: [a, b]
      register: of_module
    - {ping: , loop: [1, 2], when: "{{ 2 > 1 }}", register: braced}
    - {ping: , register: quiet}
    - assert:
        that:
          - in_argument.warnings | length == 1
          - "'nowhere' in in_argument.warnings[0]"
          - in_when.warnings | length == 1
          - in_changed_when.warnings | length == 1
          - in_item.warnings | length == 1
          - in_item.results | selectattr('warnings', 'defined') | list == []
          - in_items.warnings is undefined
          - of_module.warnings | length == 2
          - of_module.results | selectattr('warnings', 'defined') | list == []
          - braced.deprecations | length == 2
          - braced.results | selectattr('deprecations', 'defined') | list == []
          - quiet.warnings is undefined
