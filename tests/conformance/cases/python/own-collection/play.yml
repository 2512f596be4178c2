- hosts: h1
  gather_facts: false
  collections: [acme.tools]
  tasks:
    - {shout: {text: a}, register: short}
    - {acme.tools.old_name: {text: b}, register: redirected}
    - {acme.tools.shout: {text: 1}, register: crashed, ignore_errors: true}
    - assert:
        that: short.said == 'A!' and redirected.said == 'B!' and 'c' | acme.tools.loud == 'C!' and 'upper' in crashed.msg
