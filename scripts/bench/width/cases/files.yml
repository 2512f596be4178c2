- name: lineinfile
  size: 10000
  units: lines
  prepare: settings >f
  tasks:
    - lineinfile: {path: /w/f, regexp: '^#?\s*option_777\s*=', line: option_777 = changed}
    - lineinfile: {path: /w/f, regexp: '5 = ', state: absent}
- name: replace
  size: 10000
  units: lines
  prepare: settings >f
  tasks: [replace: {path: /w/f, regexp: '^(\w+) = (.*)$', replace: '\1: "\2"'}]
- name: replace with a diff
  size: 10000
  units: lines
  prepare: settings >f
  tasks: [{replace: {path: /w/f, regexp: '77 = a', replace: '77 = one'}, diff: true}]
- name: blockinfile
  size: 10000
  units: lines
  prepare: settings >f
  tasks: [blockinfile: {path: /w/f, block: "{{ range(n // 10) | join('\n') }}", insertafter: '^option_\d+0 '}]
- name: ini_file
  size: 10000
  units: lines
  prepare: settings | sed '1~500s/\(\w*\).*/[\1]/' >f
  tasks: [community.general.ini_file: {path: /w/f, section: option_9501, option: option_9777, value: changed}]
- name: assemble
  size: 500
  units: files
  prepare: files parts
  tasks: [assemble: {src: /w/parts, dest: /w/f, delimiter: '#'}]
- name: template
  size: 10000
  units: lines
  input: |
    printf '%s\n' '{% for i in range(n) %}' 'server n{{ i }}:{{ 8000 + i % 7 }}{% if i is odd %} backup{% endif %};' '{% endfor %}' >t.j2
  tasks: [template: {src: t.j2, dest: /w/f}]
- name: copy a file
  size: 5
  units: MB
  input: megabytes >blob
  tasks: [copy: {src: blob, dest: /w/f}]
- name: copy a tree
  size: 200
  units: files
  input: tree t
  tasks: [copy: {src: t, dest: /w/}]
- name: copy on the host
  size: 200
  units: files
  prepare: tree t
  tasks: [copy: {src: /w/t/, dest: /w/u, remote_src: true}]
- name: synchronize
  size: 200
  units: files
  input: tree t
  tasks: [ansible.posix.synchronize: {src: t, dest: /w/, delete: true, use_ssh_args: true}]
- name: fetch
  size: 5
  units: MB
  prepare: megabytes >f
  tasks: [fetch: {src: /w/f, dest: fetched, flat: true}]
- name: slurp
  size: 2
  units: MB
  prepare: megabytes >f
  tasks: [{slurp: {src: /w/f}, register: out}]
- name: stat
  size: 10
  units: MB
  prepare: megabytes >f
  tasks: [stat: {path: /w/f}]
- name: file
  size: 500
  units: files
  prepare: tree t
  tasks:
    - file: {path: /w/t, recurse: true, owner: daemon, mode: 'u=rwX,g=rX,o='}
    - file: {path: /w/t, state: absent}
- name: find
  size: 500
  units: files
  prepare: tree t
  tasks: [{find: {paths: /w, recurse: true, patterns: '*.conf', contains: 'file \d+'}, register: out}]
- name: unarchive a tar
  size: 200
  units: files
  input: tree t; tar czf t.tgz t; rm -r t
  tasks: [unarchive: {src: t.tgz, dest: /w, owner: daemon}]
- name: unarchive a zip
  size: 200
  units: files
  prepare: tree t; zip -qrm t.zip t
  tasks: [unarchive: {src: /w/t.zip, dest: /w, remote_src: true}]
- name: tempfile
  tasks: [tempfile: {path: /w}]
- name: git
  size: 100
  units: files
  input: tree t; cd t; git init -q; git add .; git -c user.name=a -c user.email=a@example.com commit -qm a; git clone -q --bare . ../repo; cd ..; rm -rf t
  tasks: [git: {repo: '/cases/files-git-{{ n }}/repo', dest: /w/clone}]
- name: wait_for
  size: 10000
  units: lines
  prepare: settings >f
  tasks: [wait_for: {path: /w/f, search_regex: 'option_{{ n }} '}, wait_for: {port: 80}]
- name: get_url
  size: 5
  units: MB
  prepare: megabytes >f
  tasks: [get_url: {url: 'http://127.0.0.1/f', dest: /w/g}]
- name: uri
  size: 5000
  units: records
  prepare: |
    (echo [; each '{"id": @, "name": "n@"},'; echo 'null]') >f.json
  tasks: [{uri: {url: 'http://127.0.0.1/f.json', return_content: true}, register: out}]
