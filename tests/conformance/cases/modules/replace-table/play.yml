- hosts: h1
  gather_facts: false
  vars:
    d: "{{ base }}/{{ inventory_hostname }}"
    rows:
      - {"text": "# END ANSIBLE MANAGED BLOCK\n#a=1\na=1\n", "args": {"regexp": "$", "replace": "a"}, "want": "# END ANSIBLE MANAGED BLOCKa\n#a=1a\na=1a\na", "msg": "4 replacements made"}
      - {"text": "a\n# END ANSIBLE MANAGED BLOCK\na=2\na=1\n", "args": {"regexp": "^a", "replace": "z\\n"}, "want": "z\n\n# END ANSIBLE MANAGED BLOCK\nz\n=2\nz\n=1\n", "msg": "3 replacements made"}
      - {"text": "a\na=2\n# END ANSIBLE MANAGED BLOCK\na=2\n", "args": {"regexp": "\n", "replace": "a"}, "want": "aaa=2a# END ANSIBLE MANAGED BLOCKaa=2a", "msg": "4 replacements made"}
      - {"text": "a=1\n# END ANSIBLE MANAGED BLOCK\na=2\nb\na\na=1\n", "args": {"regexp": "$", "replace": "z\\n", "after": "^a", "before": "#"}, "want": "a=1z\n\nz\n# END ANSIBLE MANAGED BLOCK\na=2\nb\na\na=1\n", "msg": "2 replacements made"}
      - {"text": "a\na=1\n# END ANSIBLE MANAGED BLOCK\nb\n# END ANSIBLE MANAGED BLOCK\nx y\n", "args": {"regexp": "$", "replace": "\\g<0>x", "before": "#"}, "want": "ax\na=1x\n# END ANSIBLE MANAGED BLOCKx\nbx\nx# END ANSIBLE MANAGED BLOCK\nx y\n", "msg": "5 replacements made"}
      - {"text": "# END ANSIBLE MANAGED BLOCK\nx y\n", "args": {"regexp": "$", "replace": "\\g<0>x"}, "want": "# END ANSIBLE MANAGED BLOCKx\nx yx\nx", "msg": "3 replacements made"}
      - {"text": "a\nb\n\n# BEGIN ANSIBLE MANAGED BLOCK\n", "args": {"regexp": "$", "replace": "a", "before": "#"}, "want": "aa\nba\na\na# BEGIN ANSIBLE MANAGED BLOCK\n", "msg": "4 replacements made"}
      - {"text": "x y\na\nb\na=1\n\nb\n#a=1\n", "args": {"regexp": "\n", "replace": "a", "before": "b"}, "want": "x yaaabaa=1aab\n#a=1\n", "msg": "5 replacements made"}
      - {"text": "a=1\nx y\n# END ANSIBLE MANAGED BLOCK\na=1\n", "args": {"regexp": "(a)=(.)", "replace": "a", "before": "#"}, "want": "a\nx y\n# END ANSIBLE MANAGED BLOCK\na=1\n", "msg": "1 replacements made"}
      - {"text": "a=2\nx y\n\n\n\n#a=1\n# BEGIN ANSIBLE MANAGED BLOCK\n", "args": {"regexp": "(a)=(.)", "replace": "z\\n", "after": "b", "before": "1$"}, "want": "a=2\nx y\n\n\n\n#a=1\n# BEGIN ANSIBLE MANAGED BLOCK\n", "msg": "Pattern for before/after params did not match the given file: b(?P<subsection>.*?)1$"}
      - {"text": "# BEGIN ANSIBLE MANAGED BLOCK\n\n", "args": {"regexp": "(a)=(.)", "replace": "a"}, "want": "# BEGIN ANSIBLE MANAGED BLOCK\n\n", "msg": ""}
      - {"text": "# END ANSIBLE MANAGED BLOCK\n", "args": {"regexp": "$", "after": "^a"}, "want": "# END ANSIBLE MANAGED BLOCK\n", "msg": "Pattern for before/after params did not match the given file: ^a(?P<subsection>.*)"}
  tasks:
    - shell: "{% for row in rows %}printf %s {{ row.text | b64encode }} | base64 -d > {{ loop.index0 }};{% endfor %}"
      args: {chdir: "{{ d }}"}
    - replace: "{{ item.args | combine({'path': d ~ '/' ~ i}) }}"
      loop: "{{ rows }}"
      loop_control: {index_var: i}
      register: edit
      failed_when: edit.msg != item.msg or edit.changed != (item.want != item.text)
    - {command: "sha1sum {{ range(rows | length) | join(' ') }}", args: {chdir: "{{ d }}"}, register: sums}
    - assert:
        that: sums.stdout_lines | map('split') | map('first') | list == rows | map(attribute='want') | map('hash', 'sha1') | list
