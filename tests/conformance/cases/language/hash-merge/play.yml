- hosts: h1
  gather_subset: [min]
  vars: {d: {b: 2, inner: {y: 2}}}
  tasks:
    - assert: {that: ["d == {'a': 1, 'b': 2, 'inner': {'x': 1, 'y': 2}}", ansible_system is undefined, ansible_facts.system == 'Linux']}
    - set_fact: {d: {c: 3}}
    - assert: {that: "d.keys() | sort == ['a', 'b', 'c', 'inner']"}
