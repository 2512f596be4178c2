- hosts: h1
  gather_facts: false
  vars:
    d: "{{ base }}/{{ inventory_hostname }}"
    rows:
      - {"text": "# END ANSIBLE MANAGED BLOCK\n# BEGIN ANSIBLE MANAGED BLOCK\n", "args": {"block": "a\nb\n", "insertafter": "(?m)^a\nb"}, "want": "# BEGIN ANSIBLE MANAGED BLOCK\na\nb\n# END ANSIBLE MANAGED BLOCK\n", "msg": "Block inserted"}
      - {"text": "# END ANSIBLE MANAGED BLOCK\n#a=1\na=2\nx y\na\na\n#a=1\n", "args": {"block": "a", "prepend_newline": true, "append_newline": true, "insertafter": "EOF"}, "want": "# END ANSIBLE MANAGED BLOCK\n#a=1\na=2\nx y\na\na\n#a=1\n\n# BEGIN ANSIBLE MANAGED BLOCK\na\n# END ANSIBLE MANAGED BLOCK\n", "msg": "Block inserted"}
      - {"text": "a=1\n\n# END ANSIBLE MANAGED BLOCK\n", "args": {"block": "a", "append_newline": true, "insertbefore": "a"}, "want": "# BEGIN ANSIBLE MANAGED BLOCK\na\n# END ANSIBLE MANAGED BLOCK\n\na=1\n\n# END ANSIBLE MANAGED BLOCK\n", "msg": "Block inserted"}
      - {"text": "b\n# END ANSIBLE MANAGED BLOCK\n#a=1\n#a=1\n", "args": {"block": "\n", "append_newline": true, "insertbefore": "BOF"}, "want": "# BEGIN ANSIBLE MANAGED BLOCK\n\n# END ANSIBLE MANAGED BLOCK\n\nb\n# END ANSIBLE MANAGED BLOCK\n#a=1\n#a=1\n", "msg": "Block inserted"}
      - {"text": "a=2\na=2\na=2\nx y\n", "args": {"block": "\n", "insertafter": "(?m)^a\nb"}, "want": "a=2\na=2\na=2\nx y\n# BEGIN ANSIBLE MANAGED BLOCK\n\n# END ANSIBLE MANAGED BLOCK\n", "msg": "Block inserted"}
      - {"text": "a=1\n# BEGIN ANSIBLE MANAGED BLOCK\na=2\n#a=1\na=1\n", "args": {"block": "a", "insertafter": "q"}, "want": "a=1\n# BEGIN ANSIBLE MANAGED BLOCK\na=2\n#a=1\na=1\n# BEGIN ANSIBLE MANAGED BLOCK\na\n# END ANSIBLE MANAGED BLOCK\n", "msg": "Block inserted"}
      - {"text": "# BEGIN ANSIBLE MANAGED BLOCK\n\n#a=1\nb\n", "args": {"block": "\n", "prepend_newline": true}, "want": "# BEGIN ANSIBLE MANAGED BLOCK\n\n#a=1\nb\n\n# BEGIN ANSIBLE MANAGED BLOCK\n\n# END ANSIBLE MANAGED BLOCK\n", "msg": "Block inserted"}
      - {"text": "b\na=1\na=2\n\n#a=1\n# END ANSIBLE MANAGED BLOCK\na=2\n", "args": {"block": "a\nb\n", "insertafter": "a"}, "want": "b\na=1\na=2\n\n#a=1\n# END ANSIBLE MANAGED BLOCK\na=2\n# BEGIN ANSIBLE MANAGED BLOCK\na\nb\n# END ANSIBLE MANAGED BLOCK\n", "msg": "Block inserted"}
      - {"text": "#a=1\n\na\nb\na=2\n", "args": {"block": "\n", "insertafter": "q"}, "want": "#a=1\n\na\nb\na=2\n# BEGIN ANSIBLE MANAGED BLOCK\n\n# END ANSIBLE MANAGED BLOCK\n", "msg": "Block inserted"}
      - {"text": "# BEGIN ANSIBLE MANAGED BLOCK\n", "args": {"block": "a\nb\n", "append_newline": true}, "want": "# BEGIN ANSIBLE MANAGED BLOCK\n# BEGIN ANSIBLE MANAGED BLOCK\na\nb\n# END ANSIBLE MANAGED BLOCK\n", "msg": "Block inserted"}
      - {"text": "#a=1\n\na=1\n# END ANSIBLE MANAGED BLOCK\na=2\nx y\n", "args": {"block": "a", "append_newline": true, "insertafter": "(?m)^b\n"}, "want": "#a=1\n\na=1\n# END ANSIBLE MANAGED BLOCK\na=2\nx y\n# BEGIN ANSIBLE MANAGED BLOCK\na\n# END ANSIBLE MANAGED BLOCK\n", "msg": "Block inserted"}
      - {"text": "#a=1\na\n# END ANSIBLE MANAGED BLOCK\n", "args": {"block": "a\nb\n", "insertafter": "^b"}, "want": "#a=1\na\n# END ANSIBLE MANAGED BLOCK\n# BEGIN ANSIBLE MANAGED BLOCK\na\nb\n# END ANSIBLE MANAGED BLOCK\n", "msg": "Block inserted"}
      - {"text": "\n\nx y\na\nx y\na=2\n", "args": {"block": "a", "prepend_newline": true}, "want": "\n\nx y\na\nx y\na=2\n\n# BEGIN ANSIBLE MANAGED BLOCK\na\n# END ANSIBLE MANAGED BLOCK\n", "msg": "Block inserted"}
      - {"text": "a\n# BEGIN ANSIBLE MANAGED BLOCK\na=1\n", "args": {"block": "a\nb\n", "state": "absent", "insertafter": "EOF"}, "want": "a\n# BEGIN ANSIBLE MANAGED BLOCK\na=1\n", "msg": ""}
      - {"text": "x y\n\n#a=1\n# END ANSIBLE MANAGED BLOCK\n#a=1\n# END ANSIBLE MANAGED BLOCK\n", "args": {"block": "a", "state": "absent"}, "want": "x y\n\n#a=1\n# END ANSIBLE MANAGED BLOCK\n#a=1\n# END ANSIBLE MANAGED BLOCK\n", "msg": ""}
      - {"text": "a=2\na\na\n# BEGIN ANSIBLE MANAGED BLOCK\na\n", "args": {"block": "a", "state": "absent", "append_newline": true, "insertafter": "a"}, "want": "a=2\na\na\n# BEGIN ANSIBLE MANAGED BLOCK\na\n", "msg": ""}
  tasks:
    - shell: "{% for row in rows %}printf %s {{ row.text | b64encode }} | base64 -d > {{ loop.index0 }};{% endfor %}"
      args: {chdir: "{{ d }}"}
    - blockinfile: "{{ item.args | combine({'path': d ~ '/' ~ i}) }}"
      loop: "{{ rows }}"
      loop_control: {index_var: i}
      register: edit
      failed_when: edit.msg != item.msg or edit.changed != (item.want != item.text)
    - {command: "sha1sum {{ range(rows | length) | join(' ') }}", args: {chdir: "{{ d }}"}, register: sums}
    - assert:
        that: sums.stdout_lines | map('split') | map('first') | list == rows | map(attribute='want') | map('hash', 'sha1') | list
