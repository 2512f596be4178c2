# Return values that playbooks index, whether or not the run has --diff.
- hosts: h1
  gather_facts: false
  vars:
    d: "{{ base }}/{{ inventory_hostname }}"
  tasks:
    - {copy: {content: "\ufeff[a]\n", dest: "{{ d }}/f"}, register: copied}
    - {copy: {content: "\ufeff[a]\n", dest: "{{ d }}/f"}, register: again}
    - {ini_file: {path: "{{ d }}/f", section: a, option: b, value: c}, register: ini}
    - {slurp: {src: "{{ d }}/f"}, register: read}
    - {lineinfile: {path: "{{ d }}/f", line: two}, register: line}
    - {blockinfile: {path: "{{ d }}/f", block: three, mode: "0600"}, register: block, diff: true}
    - {file: {path: "{{ d }}/f"}, register: same, diff: true}
    - {stat: {path: null}, register: nothing}
    - file: {path: null, state: absent}
    - shell: mkdir -p out many/sub && cd many && touch m z a k q && ln -s m link && tar cf ../a.tar m && ls -f | grep '^.$' | grep -vF .
      args: {chdir: "{{ d }}"}
      register: listed
    - {find: {paths: "{{ d }}//many/"}, register: found}
    - {stat: {path: "{{ d }}/many/link", follow: true}, register: followed}
    - {unarchive: {src: "{{ d }}/a.tar", dest: "{{ d }}/out", remote_src: true, extra_opts: [-v]}, register: unpacked}
    - {file: {path: "{{ d }}/f", owner: "54321"}, check_mode: true, register: unknown}
    - assert:
        that:
          - copied.diff == again.diff == []
          - ini.diff.before == ini.diff.after == '' and (read.content | b64decode)[0] == '['
          - line.diff | length == 2 and line.diff[0].after == '' and line.diff[1].after_header.endswith('(file attributes)')
          - "'three' in block.diff[0].after and block.diff[1].after.mode == '0600'"
          - same.diff.before.path == d ~ '/f'
          - "'failed to look up user with uid' in unknown.warnings[0]"
          - not nothing.stat.exists
          - found.files | map(attribute='path') | list == listed.stdout_lines | map('regex_replace', '^', d ~ '/many/') | list
          - followed.stat.isreg and followed.stat.path.endswith('/link') and 'lnk_source' not in followed.stat
          - unpacked.extract_results.rc == 0 and unpacked.extract_results.out.split() == ['m']
