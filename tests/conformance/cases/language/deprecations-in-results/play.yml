- hosts: h1
  gather_facts: false
  vars: {ansible_deprecation_warnings: false, checks: ["1 < 2"]}
  tasks:
    - {assert: {that: "{{ 1 < 2 }}"}, register: asserted}
    - {ping: {}, when: "{{ 1 < 2 }}", register: ran}
    - {ping: {}, when: "{{ 1 > 2 }}", register: passed_over}
    - {ping: {}, changed_when: "{{ 1 > 2 }}", register: judged}
    - {assert: {that: "{{ checks }}"}, register: indirect}
    - {ping: {}, when: 1 < 2, register: plain}
    - assert:
        that: [item.deprecations | length == 1, "item.deprecations[0].version == '2.23'"]
      loop: ["{{ asserted }}", "{{ ran }}", "{{ passed_over }}", "{{ judged }}"]
    - assert: {that: [indirect.deprecations is undefined, plain.deprecations is undefined]}
