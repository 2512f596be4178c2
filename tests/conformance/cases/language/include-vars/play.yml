- hosts: h1
  gather_facts: false
  vars: {d: {x: 1}}
  tasks:
    - {include_vars: {dir: vars/all, name: z}, register: r}
    - assert: {that: ["z == {'a': 1, 'b': 2, 'c': 3}", r.ansible_included_var_files | length == 3]}
    - include_vars: {dir: vars/all, name: y, depth: 1, ignore_files: [b.yml]}
    - include_vars: {dir: vars/all, name: w, files_matching: ^c}
    - assert: {that: ["y == {'a': 1}", "w == {'c': 3}"]}
    - include_vars: {file: d.yml, hash_behaviour: merge}
    - assert: {that: ["d == {'x': 1, 'y': 2}", lazy == 'h1']}
    - {include_vars: nope.yml, failed_when: false}
    - include_vars: "{{ item }}"
      with_first_found: [{files: [nope.yml, "{{ undefined_one }}.yml", d.yml]}]
    - include_vars: "{{ item }}"
      with_first_found: [{files: [nope.yml], skip: true}]
    - assert: {that: "d == {'y': 2}"}
