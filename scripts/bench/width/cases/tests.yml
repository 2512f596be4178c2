- name: types
  size: 2000
  units: items
  expressions:
    - (words + numbers + records) | select('defined') | reject('mapping') | reject('number') | select('string') | select('truthy')
- name: comparisons
  size: 2000
  units: items
  expressions:
    - numbers | select('gt', 5) | reject('divisibleby', 3) | select('odd')
    - >-
      [words[::2] is subset(words), words is superset(words[::3]), numbers is any]
    - records | selectattr('ports', 'contains', 22)
- name: results
  size: 2000
  units: items
  expressions:
    - >-
      ([{'changed': true, 'failed': false}] * n) | select('changed') | reject('failed') | reject('skipped')
- name: regex
  size: 2000
  units: items
  expressions:
    - words | select('match', '\\w+-') | reject('search', 'a$') | select('regex', 'db', ignorecase=true)
- name: paths
  size: 2000
  units: items
  expressions:
    - paths | select('abs') | reject('exists') | reject('directory') | reject('link')
- name: urls
  size: 2000
  units: items
  expressions:
    - urls | select('url') | reject('urn')
- name: versions
  size: 2000
  units: items
  expressions:
    - versions | select('version', '3.10', '>=') | select('version', '6.0.0', '<', version_type='semver')
