- hosts: all
  gather_facts: false
  vars:
    mixed: {z: 1, 2: two, $: [1.0, null, true], a: 123456789012345678901234567890, when: 2024-02-29}
    chained: "{{ inner | upper }}-{{ hostvars.h2.inventory_hostname }}"
    inner: "{{ inventory_hostname | times_2 }}"
    raw: !unsafe "{{ 7 * 7 }}"
    whole: "{{ hostvars.h2 }}"
    some: "{{ hostvars | dict2items | map(attribute='value.inventory_hostname') }} {{ hostvars.h3.own | default('none') }}"
    needs_nothing: "{{ nowhere }}"
  tasks:
    - {debug: {msg: "{{ {} | broken }}"}, register: bad, ignore_errors: true}
    - assert:
        quiet: true
        that:
          - mixed | same == mixed and mixed | same | list == ['z', 2, '$', 'a', 'when']
          - "[true, 1, 1.0, '1', [], {}, mixed.when] | types == ['bool', 'int', 'float', 'str', 'list', 'dict', 'date']"
          - "'/a/b' | basename == 'my /a/b' and '/a/b' | ansible.builtin.basename == 'b'"
          - 3 | counted == [0, 1, 2] and [1, 2] | map('times_3') == [3, 6]
          - "'7 * 7' | braces | length == 11 and raw | same | length == 11 and lookup('peek', 'raw') | length == 11"
          - "'inner' | from_context is string and 'a' | by_other_filter == 'YQ=='"
          - nowhere | same | default('absent') == 'absent'
          - "'abc' is longer_than(2) and 'abc' is not longer_than(size=3) and ['a', ''] | select('longer_than') == ['a']"
          - lookup('peek', 'chained') == inventory_hostname | upper * 2 ~ '-h2'
          - lookup('peek', 'own', host='h2') == 'h2h2h2' and lookup('peek', 'mixed') == mixed
          - lookup('peek', 'whole').own == 'h2h2h2' and lookup('peek', 'some') == "['h1', 'h2', 'h3'] none"
          - lookup('peek', 'needs_nothing', errors='ignore') is none
          - lookup('env', 'HOME') == 'my own' and lookup('ansible.builtin.env', 'HOME') != 'my own'
          - "'missing' in bad.msg and 'broken' in bad.msg"
    - vars: {peek_host: h1}
      assert: {quiet: true, that: "lookup('peek', 'own') == 'h1h1'"}
