- name: Files that travel together give what they would give one by one
  hosts: h1
  gather_facts: false
  vars:
    d: "{{ base }}/{{ inventory_hostname }}"
  tasks:
    - template: {src: item.j2, dest: "{{ d }}/{{ item }}", mode: "0640"}
      loop: [a, b, none/c, a, skipped, e]
      when: item != 'skipped'
      register: rendered
      ignore_errors: true
    - name: Content may be empty, or too large to travel with the task
      copy: {content: "{{ 'x' * item }}", dest: "{{ d }}/size"}
      loop: [0, 3, 3, 200000, 5, 5]
      register: sized
    - name: An item that fails on the controller leaves the others alone
      template: {src: "{{ item }}.j2", dest: "{{ d }}/{{ item }}"}
      loop: [item, broken, missing, item]
      register: broken
      ignore_errors: true
    - name: A template may look up what the item before it wrote
      template: {src: peek.j2, dest: "{{ d }}/{{ item.1 }}"}
      loop: [[a, b], [b, e]]
    - name: An item may copy what the one before it wrote
      copy: {src: "{{ item.0 }}", dest: "{{ d }}/{{ item.1 }}"}
      loop: [[plain, a], ["{{ d }}/a", b]]
    - {command: "cat {{ d }}/b {{ d }}/e {{ d }}/size", register: lines}
    - assert:
        that:
          - rendered.results | map(attribute='changed') == [true, true, false, false, false, true]
          - rendered.results[2] is failed and rendered.results[5].mode == '0640'
          - rendered.results[1].checksum == ('b on h1' ~ newline) | hash('sha1')
          - sized.results | map(attribute='size') == [0, 3, 3, 200000, 5, 5]
          - sized.results | map(attribute='changed') == [true, true, false, true, true, false]
          - broken.results | map(attribute='changed') == [true, false, false, false]
          - broken.results | select('failed') | map(attribute='item') == ['broken', 'missing']
          - lines.stdout_lines == ['plain', 'a on h1++', 'xxxxx']
      vars: {newline: "\n"}
