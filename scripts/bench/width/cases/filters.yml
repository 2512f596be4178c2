- name: logic
  size: 2000
  units: items
  expressions:
    - words | map('default', 'none', true) | map('mandatory') | map('type_debug')
    - numbers | map('ternary', 'yes', 'no') | map('bool')
- name: text
  size: 2000
  units: items
  expressions:
    - words | map('upper') | map('capitalize') | map('trim') | map('quote') | join(',')
    - text | title | replace('Ms', 'seconds') | lower | split | length
    - text | wordcount
- name: layout
  size: 2000
  units: items
  expressions:
    - text | indent(4) | comment | truncate(n * 20)
    - text | replace('\n', ' ') | wordwrap(60)
    - records | pprint
- name: html
  size: 2000
  units: items
  expressions:
    - text | escape
    - text | striptags
    - urls | join(' ') | urlize
- name: regex
  size: 2000
  units: items
  expressions:
    - text | regex_replace('(\\d+) ms', '\\1 milliseconds')
    - text | regex_findall('<b>(.*?)</b>')
    - words | map('regex_escape') | map('regex_search', '[0-9a-f]+$')
- name: numbers
  size: 2000
  units: items
  expressions:
    - numbers | map('float') | map('pow', 2) | map('root') | map('round', 1) | map('int') | map('abs')
- name: sizes
  size: 2000
  units: items
  expressions:
    - numbers | map('human_readable') | map('replace', 'Bytes', 'B') | map('human_to_bytes') | map('filesizeformat')
- name: sequences
  size: 2000
  units: items
  expressions:
    - words | reverse | batch(3) | slice(7) | flatten
    - records | sum(attribute='id')
    - records[:n // 10] | map(attribute='ports') | sum(start=[])
- name: order
  size: 2000
  units: items
  expressions:
    - words | sort
    - records | sort(attribute='zone.rack,name')
    - records | groupby('zone.rack')
    - >-
      [table | dictsort | last, records | max(attribute='name'), numbers | min]
- name: select
  size: 2000
  units: items
  expressions:
    - records | selectattr('up') | rejectattr('name', 'match', 'Db') | map(attribute='zone.rack')
    - table | map('extract', table, ['limits', 'files'])
    - words | select('in', words[::2])
- name: sets
  size: 2000
  units: items
  expressions:
    - words | unique
    - records | map(attribute='zone') | unique
    - words | difference(words[::2]) | union(words[::3]) | intersect(words) | symmetric_difference(paths)
    - records | difference(records[::2])
- name: combinatorics
  size: 2000
  units: items
  expressions:
    - words | zip(numbers) | zip_longest(paths)
    - words | product(['a', 'b'])
    - range(n | root | int) | permutations(2) | list + range(n | root | int) | combinations(2) | list
- name: dicts
  size: 2000
  units: items
  expressions:
    - table | dict2items | items2dict
    - table | combine(table, recursive=true)
    - records | rekey_on_member('id') | length
    - records | subelements('ports')
    - >-
      {'all': records} | combine({'all': records[::2]}, list_merge='append_rp')
- name: json
  size: 2000
  units: items
  expressions:
    - records | to_json | from_json
    - table | to_nice_json
    - text | b64encode | b64decode
- name: yaml
  size: 2000
  units: items
  expressions:
    - records | to_yaml | from_yaml
    - table | to_nice_yaml
- name: hashes
  size: 2000
  units: items
  expressions:
    - words | map('hash', 'sha256') | map('md5') | map('to_uuid')
    - text | vault('secret') | unvault('secret')
    - words[:n // 1000] | map('password_hash', 'sha512', 'salt', rounds=5000)
- name: paths
  size: 2000
  units: items
  expressions:
    - paths | map('normpath') | map('relpath', '/srv') | map('dirname') | map('basename') | map('splitext')
    - paths | commonpath
- name: urls
  size: 2000
  units: items
  expressions:
    - urls | map('urlencode') | map('urldecode') | map('urlsplit', 'hostname')
- name: time
  size: 2000
  units: items
  expressions:
    - (['%Y-%m-%d %H:%M:%S'] * n) | map('strftime', 86400) | map('to_datetime') | map(attribute='year')
- name: random
  size: 2000
  units: items
  expressions:
    - words | shuffle(seed='a')
    - numbers | select | map('random', seed='a')
