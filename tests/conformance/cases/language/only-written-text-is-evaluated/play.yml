- hosts: h1
  gather_facts: false
  vars:
    written: 1 < 2
    marked: !unsafe 1 < 2
    holder: {check: !unsafe 1 < 2}
    checks: [1 < 2, 2 < 3]
  vars_files: [sent.json]
  tasks:
    - {assert: {that: "{{ written }}"}}
    - {assert: {that: "{{ checks }}"}}
    - {assert: {that: "{{ checks | first }}"}}
    - {assert: {that: "{{ item }}"}, loop: "{{ checks }}"}
    - {set_fact: {trimmed: "{{ marked | trim }}"}}
    - ignore_errors: true
      block:
        - {debug: {}, when: "{{ marked }}", register: direct}
        - {debug: {}, when: "{{ holder.check }}", register: nested}
        - {debug: {}, when: "{{ trimmed }}", register: derived}
        - {debug: {}, when: "{{ written ~ ' or true' }}", register: built}
        - {debug: {}, when: "{{ item }}", loop: [!unsafe 1 < 2], register: looped}
        - {debug: {}, when: "{{ sent.check }}", register: from_json}
        - {assert: {that: !unsafe [1 < 2]}, register: listed}
    - assert: {that: "[direct, nested, derived, built, looped, from_json, listed] | reject('failed') | length == 0"}
    - assert: {that: "marked == written"}
