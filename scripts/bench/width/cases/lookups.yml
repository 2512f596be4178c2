- name: lists
  size: 2000
  units: items
  expressions:
    - query('items', [words, numbers]) + query('list', words) + query('indexed_items', words)
    - query('together', words, numbers) + query('nested', words, [1, 2])
    - query('subelements', records, 'ports')
    - query('dict', table)
    - query('sequence', end=n, format='n%05d') + query('random_choice', *words)
- name: files
  size: 2000
  units: items
  input: (echo '[main]'; settings) >f.ini; each '@,n@' >f.csv; N=$((N / 10)); files many
  expressions:
    - lookup('file', 'f.ini')
    - lookup('unvault', 'f.ini')
    - query('ini', 'option_.*', file='f.ini', section='main', re=true)
    - query('csvfile', *range(n - 20, n) | map('string'), file='f.csv', delimiter=',')
    - query('fileglob', 'many/f*')
    - lookup('first_found', paths[:n // 10] + ['f.ini'])
- name: template
  size: 2000
  units: items
  input: |
    echo '{% for r in records if r.up %}{{ loop.index }} {{ r.name }} {{ r.ports | join(",") }}{% endfor %}' >t.j2
  expressions:
    - lookup('template', 't.j2')
- name: variables
  size: 2000
  units: items
  expressions:
    - query('vars', *(['n'] * n)) + query('varnames', '^w')
    - query('env', *words) + query('config', 'DEFAULT_FORKS') + query('inventory_hostnames', 'all')
- name: commands
  size: 2000
  units: items
  expressions:
    - query('lines', 'seq ' ~ n) + query('pipe', 'seq ' ~ n)
- name: password
  size: 2000
  units: items
  expressions:
    - lookup('password', '/dev/null', length=n)
- name: url
  size: 2000
  units: items
  prepare: settings >f
  expressions:
    - query('url', 'http://192.0.2.10/f')
