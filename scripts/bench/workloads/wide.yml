# Large inputs. Ten times the size should take ten times as long, and no more.
#   -e base=DIR -e size=N --tags edit|filters|result
- name: Work on large inputs
  hosts: all
  gather_facts: false
  vars:
    file: "{{ base }}/{{ inventory_hostname }}.txt"
    count: "{{ size | int * 10000 }}"
  tasks:
    - name: Edit a file of 10,000 lines for each unit of size
      tags: edit
      block:
        - shell: seq -f 'key%.0f = value' {{ count }} > {{ file }}
        - lineinfile: {path: "{{ file }}", regexp: "^key9999 =", line: key9999 = changed}
        - replace: {path: "{{ file }}", regexp: "= value$", replace: "= other"}
        - blockinfile: {path: "{{ file }}", block: added, insertafter: "^key5 "}
        - slurp: {src: "{{ file }}"}
        - stat: {path: "{{ file }}"}

    - name: Filter 1,000 records for each unit of size
      tags: filters
      block:
        - set_fact:
            names: "{{ range(count // 10) | map('string') | map('regex_replace', '^', 'host-') | list }}"
        - set_fact:
            records: "{{ dict(names | zip(names | map('hash', 'sha1'))) | dict2items }}"
        - set_fact:
            sets: "{{ names | unique | difference(names[::2]) | union(names[::3]) | sort | length }}"
            picked: "{{ records | selectattr('value', 'match', 'a') | groupby('value.1') | length }}"
            merged: "{{ records | items2dict | combine({'host-1': 1}, recursive=true) | length }}"
            json: "{{ records | to_nice_json | from_json | length }}"
            yaml: "{{ records | to_nice_yaml | from_yaml | length }}"
            text: "{{ names | join('\n') | indent(2) | b64encode | b64decode | regex_findall('[0-9]+') | length }}"

    - name: Register 10 MB of output for each unit of size
      tags: result
      block:
        - shell: yes 'a line of a long log, which goes on' | head -c {{ size }}0000000
          register: output
        - assert: {that: output.stdout_lines | length > 1000, quiet: true}
