- name: Items that travel together give what they would give one by one
  hosts: h1
  gather_facts: false
  vars:
    d: "{{ base }}/{{ inventory_hostname }}"
  tasks:
    - file: {path: "{{ d }}/{{ item.0 }}", state: "{{ item.1 }}"}
      loop: [[a, directory], [a, directory], [a/f, touch], [skipped, touch], [none/f, touch], [a, absent], [a, absent]]
      when: item.0 != 'skipped'
      register: steps
      ignore_errors: true
    - name: An item may depend on the result before it
      lineinfile: {path: "{{ d }}/chain", line: "{{ item }}", create: true}
      loop: [one, two, three]
      register: chain
      when: chain is undefined or chain is skipped
    - name: An item may look up what the one before it wrote
      lineinfile: {path: "{{ d }}/chain", line: "{{ lookup('file', d ~ '/chain', errors='ignore').splitlines() | length }}"}
      loop: [1, 2]
    - name: Items may differ in check mode
      file: {path: "{{ d }}/{{ item }}", state: directory}
      loop: [real, planned, made]
      check_mode: "{{ item == 'planned' }}"
      register: mixed
      changed_when: mixed.path is search('real')
    - {command: "cat {{ d }}/chain", register: lines}
    - {command: "ls {{ d }}", register: listing}
    - assert:
        that:
          - steps.results | map(attribute='changed') == [true, false, true, false, false, true, false]
          - steps.results[3] is skipped and steps.results[4] is failed
          - lines.stdout_lines == ['one', 'three', '2', '3'] and listing.stdout_lines == ['chain', 'made', 'real']
          - mixed.results | map(attribute='changed') == [true, false, false]
