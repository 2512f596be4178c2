- hosts: h1
  gather_facts: false
  diff: true
  vars:
    f: "{{ base }}/{{ inventory_hostname }}/f"
  tasks:
    - {copy: {content: "one\n", dest: "{{ f }}"}, register: copied}
    - {lineinfile: {line: two, path: "{{ f }}"}, register: line}
    - {blockinfile: {block: three, marker: "{mark}", path: "{{ f }}"}, register: block}
    - {replace: {regexp: one, replace: zero, path: "{{ f }}"}, register: replaced}
    - {copy: {src: /dev/null, dest: "{{ f }}"}, register: emptied}
    - {copy: {src: /dev/null, dest: "{{ f }}"}, register: again}
    - assert:
        that:
          - copied.diff[0].before == '' and copied.diff[0].after.strip() == 'one'
          - line.diff[0].after.split() == ['one', 'two']
          - block.diff[0].after.split() == ['one', 'two', 'BEGIN', 'three', 'END']
          - replaced.diff.after.split()[0] == 'zero'
          - emptied is changed and emptied.size == 0 and again is not changed
