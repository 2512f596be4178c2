- set_fact: {log: "{{ log + ['inner'] }}", passed: fact, level: fact}
- assert:
    that:
      - passed == 'include' and level == 'param' and entry == 'given' and outer_default == 'outer'
      - ansible_parent_role_names == ['outer']
