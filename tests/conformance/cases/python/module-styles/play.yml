- hosts: h1:h2
  gather_facts: false
  tasks:
    - {key_value: {word: "it's two", count: 3}, environment: {SHADE: dark}, register: old}
    - {wants_json: {nested: {b: [1, 2.5, null], a: true}}, register: wanted}
    - {embedded: {items: [x, 1]}, register: inside}
    - {silent: {}, register: silent, ignore_errors: true}
    - {ping: {mine: true}, register: own}
    - {ansible.builtin.ping: {}, register: builtin}
    - assert:
        that:
          - old is changed and old.said == "it's two" and old.count == '3' and old.check == 'False' and old.env == 'dark'
          - "wanted.got.nested == {'b': [1, 2.5, none], 'a': true} and wanted.got.nested | list == ['b', 'a']"
          - inside['items'] == ['x', 1] and from_module == 7
          - silent is failed and silent.rc == 3 and 'went wrong' in silent.module_stderr and 'not JSON' in silent.module_stdout
          - own.ping == 'my own' and builtin.ping == 'pong'
