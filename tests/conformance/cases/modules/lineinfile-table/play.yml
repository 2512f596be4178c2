- hosts: h1
  gather_facts: false
  vars:
    d: "{{ base }}/{{ inventory_hostname }}"
    rows:
      - {"text": "#a=1\n# END ANSIBLE MANAGED BLOCK\n", "args": {"line": "z", "insertbefore": "a"}, "want": "z\n#a=1\n# END ANSIBLE MANAGED BLOCK\n", "msg": "line added"}
      - {"text": "\na\n\n# END ANSIBLE MANAGED BLOCK\n#a=1\n# BEGIN ANSIBLE MANAGED BLOCK\n", "args": {"line": "a=1", "search_string": "a=", "insertafter": "q"}, "want": "\na\n\n# END ANSIBLE MANAGED BLOCK\na=1\n# BEGIN ANSIBLE MANAGED BLOCK\n", "msg": "line replaced"}
      - {"text": "# BEGIN ANSIBLE MANAGED BLOCK\n# END ANSIBLE MANAGED BLOCK\n\n", "args": {"line": "z", "insertafter": "q"}, "want": "# BEGIN ANSIBLE MANAGED BLOCK\n# END ANSIBLE MANAGED BLOCK\n\nz\n", "msg": "line added"}
      - {"text": "a=2\nb\na\nb\n\n", "args": {"line": "a=1", "insertbefore": "^b"}, "want": "a=2\nb\na\na=1\nb\n\n", "msg": "line added"}
      - {"text": "# BEGIN ANSIBLE MANAGED BLOCK\n", "args": {"line": "a=1", "insertafter": "q"}, "want": "# BEGIN ANSIBLE MANAGED BLOCK\na=1\n", "msg": "line added"}
      - {"text": "a=2\nx y\na=1\n", "args": {"line": "a", "insertafter": "q"}, "want": "a=2\nx y\na=1\na\n", "msg": "line added"}
      - {"text": "a=1\na\na=2\na=2\n\na=2\nb\n", "args": {"line": "", "regexp": "1$", "state": "absent", "insertbefore": "^b"}, "want": "a\na=2\na=2\n\na=2\nb\n", "msg": "1 line(s) removed"}
      - {"text": "# END ANSIBLE MANAGED BLOCK\na\nx y\n#a=1\n# END ANSIBLE MANAGED BLOCK\n#a=1\n", "args": {"line": "", "insertafter": "a"}, "want": "# END ANSIBLE MANAGED BLOCK\na\nx y\n#a=1\n# END ANSIBLE MANAGED BLOCK\n#a=1\n\n", "msg": "line added"}
      - {"text": "a=2\nb\n#a=1\n", "args": {"line": "a=1", "regexp": "1$", "firstmatch": true, "insertafter": "q"}, "want": "a=2\nb\na=1\n", "msg": "line replaced"}
      - {"text": "#a=1\n#a=1\n", "args": {"line": "z", "firstmatch": true}, "want": "#a=1\n#a=1\nz\n", "msg": "line added"}
      - {"text": "# BEGIN ANSIBLE MANAGED BLOCK\nb\n", "args": {"line": "", "search_string": "q", "insertbefore": "q"}, "want": "# BEGIN ANSIBLE MANAGED BLOCK\nb\n\n", "msg": "line added"}
      - {"text": "x y\n# BEGIN ANSIBLE MANAGED BLOCK\n", "args": {"line": "a=1", "insertafter": "BOF"}, "want": "a=1\nx y\n# BEGIN ANSIBLE MANAGED BLOCK\n", "msg": "line added"}
      - {"text": "a=2\n# BEGIN ANSIBLE MANAGED BLOCK\n# BEGIN ANSIBLE MANAGED BLOCK\n#a=1\n", "args": {"line": "z", "search_string": "^a", "insertafter": "EOF"}, "want": "a=2\n# BEGIN ANSIBLE MANAGED BLOCK\n# BEGIN ANSIBLE MANAGED BLOCK\n#a=1\nz\n", "msg": "line added"}
      - {"text": "#a=1\na=1\na\nx y\n# END ANSIBLE MANAGED BLOCK\n", "args": {"line": "", "regexp": "^a", "firstmatch": true}, "want": "#a=1\n\na\nx y\n# END ANSIBLE MANAGED BLOCK\n", "msg": "line replaced"}
      - {"text": "#a=1\nb\n#a=1\n# END ANSIBLE MANAGED BLOCK\nb\n", "args": {"line": "a", "insertbefore": "^b"}, "want": "#a=1\nb\n#a=1\n# END ANSIBLE MANAGED BLOCK\na\nb\n", "msg": "line added"}
      - {"text": "#a=1\nb\n#a=1\na=2\n", "args": {"line": "a=1", "insertafter": "a"}, "want": "#a=1\nb\n#a=1\na=2\na=1\n", "msg": "line added"}
      - {"text": "a\n# BEGIN ANSIBLE MANAGED BLOCK\n#a=1\n# END ANSIBLE MANAGED BLOCK\nx y\n", "args": {"line": "a=1", "insertbefore": "q"}, "want": "a\n# BEGIN ANSIBLE MANAGED BLOCK\n#a=1\n# END ANSIBLE MANAGED BLOCK\nx y\na=1\n", "msg": "line added"}
      - {"text": "a\nx y\nx y\n#a=1\nb\n# END ANSIBLE MANAGED BLOCK\n", "args": {"line": "a=1", "search_string": "q", "insertbefore": "a"}, "want": "a\nx y\nx y\na=1\n#a=1\nb\n# END ANSIBLE MANAGED BLOCK\n", "msg": "line added"}
      - {"text": "x y\n# END ANSIBLE MANAGED BLOCK\n", "args": {"line": "a=1", "search_string": "^a"}, "want": "x y\n# END ANSIBLE MANAGED BLOCK\na=1\n", "msg": "line added"}
      - {"text": "# END ANSIBLE MANAGED BLOCK\n\n# END ANSIBLE MANAGED BLOCK\na\na=2\n\nb\n", "args": {"line": "", "insertafter": "a"}, "want": "# END ANSIBLE MANAGED BLOCK\n\n# END ANSIBLE MANAGED BLOCK\na\na=2\n\nb\n", "msg": ""}
      - {"text": "a\n# END ANSIBLE MANAGED BLOCK\n\na=2\na=1\n# BEGIN ANSIBLE MANAGED BLOCK\n", "args": {"line": "", "insertbefore": "BOF"}, "want": "a\n# END ANSIBLE MANAGED BLOCK\n\na=2\na=1\n# BEGIN ANSIBLE MANAGED BLOCK\n", "msg": ""}
      - {"text": "#a=1\na=1\na\na\na\n", "args": {"line": "a", "search_string": "1$", "insertbefore": "^b"}, "want": "#a=1\na=1\na\na\na\n", "msg": ""}
  tasks:
    - shell: "{% for row in rows %}printf %s {{ row.text | b64encode }} | base64 -d > {{ loop.index0 }};{% endfor %}"
      args: {chdir: "{{ d }}"}
    - lineinfile: "{{ item.args | combine({'path': d ~ '/' ~ i}) }}"
      loop: "{{ rows }}"
      loop_control: {index_var: i}
      register: edit
      failed_when: edit.msg != item.msg or edit.changed != (item.want != item.text)
    - {command: "sha1sum {{ range(rows | length) | join(' ') }}", args: {chdir: "{{ d }}"}, register: sums}
    - assert:
        that: sums.stdout_lines | map('split') | map('first') | list == rows | map(attribute='want') | map('hash', 'sha1') | list
