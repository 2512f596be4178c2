- name: ping
  tasks: [ping: {}]
- name: command
  size: 1000
  units: arguments
  tasks: [command: "echo {{ range(n) | join(' ') }}"]
- name: raw
  size: 10000
  units: lines
  tasks: [raw: 'seq {{ n }}']
- name: script
  size: 10000
  units: lines
  input: (echo '#!/bin/sh'; each 'step=@') >s.sh
  tasks: [script: s.sh]
- name: async_status
  tasks:
    - {command: 'true', async: 60, poll: 0, register: job}
    - async_status: {jid: '{{ job.ansible_job_id }}'}
- name: pause
  tasks: [pause: {prompt: Go on}]
- name: debug
  size: 10000
  units: items
  tasks: [debug: {msg: '{{ range(n) | list }}'}]
- name: assert
  size: 100
  units: conditions
  input: |
    (printf -- '- assert:\n    quiet: true\n    that:\n'; each '      - n + @ > @') >t.yml
  tasks: [import_tasks: t.yml]
- name: fail
  tasks: [{fail: {msg: Expected}, register: out, failed_when: out.msg != 'Expected'}]
- name: set_stats
  size: 1000
  units: keys
  tasks: [set_stats: {data: {all: "{{ dict(range(n) | map('string') | zip(range(n))) }}"}}]
- name: validate_argument_spec
  size: 500
  units: records
  tasks:
    - validate_argument_spec:
        argument_spec: {users: {type: list, elements: dict, options: {name: {required: true}, uid: {type: int}}}}
        provided_arguments: {users: "{{ [{'name': 'a', 'uid': '7'}] * n }}"}
- name: group_by
  tasks: [group_by: {key: 'size_{{ n }}'}]
- name: a loop of file
  size: 1000
  units: items
  tasks: [{file: {path: '/w/{{ item }}', state: touch}, loop: '{{ range(n) | list }}', register: out}]
- name: a loop of lineinfile
  size: 100
  units: items
  tasks: [{lineinfile: {path: /w/f, line: 'line {{ item }}', create: true}, loop: '{{ range(n) | list }}'}]
- name: a loop of copy
  size: 50
  units: items
  tasks: [{copy: {dest: '/w/{{ item }}', content: '{{ item }} of {{ n }}'}, loop: '{{ range(n) | list }}'}]
- name: a loop of debug
  size: 1000
  units: items
  tasks: [{debug: {msg: "{{ ansible_loop.index }}"}, when: item is odd, loop: '{{ range(n) | list }}', loop_control: {extended: true}}]
- name: a loop of include_tasks
  size: 200
  units: items
  input: |
    echo '- set_fact: {last: "{{ item }}"}' >t.yml
  tasks: [{include_tasks: t.yml, loop: '{{ range(n) | list }}'}]
- name: set_fact adding to a list
  size: 1000
  units: items
  tasks: [{set_fact: {found: "{{ found | default([]) + [{'id': item}] }}"}, loop: '{{ range(n) | list }}'}]
- name: set_fact adding to a dict
  size: 200
  units: items
  tasks: [{set_fact: {byname: "{{ byname | default({}) | combine({'k' ~ item: item}) }}"}, loop: '{{ range(n) | list }}'}]
- name: include_vars
  size: 2000
  units: variables
  input: |
    each 'v@: {name: "n@", ports: [22, @], url: "http://{{ inventory_hostname }}/@"}' >v.yml
  tasks: [include_vars: v.yml, debug: {var: v77}]
- name: add_host
  size: 500
  units: hosts
  tasks: [{add_host: {name: 'n{{ item }}', groups: 'g{{ item % 50 }}', slot: '{{ item }}'}, loop: '{{ range(n) | list }}'}]
- name: shell with a registered result
  size: 10
  units: MB
  tasks:
    - {shell: "yes 'a line of a long log, which goes on' | head -c {{ n }}000000", register: out}
    - assert: {that: out.stdout_lines | length > 1000, quiet: true}
