- hosts: h1
  gather_facts: false
  vars: {log: [], part: deep}
  module_defaults:
    set_fact: {outer_only: 1, both: outer}
  roles:
    - dep
    - {role: outer, level: param, vars: {entry: given}}
    - {role: dep, tags: again}
    - {role: dep, tags: [again]}
    - name: dep
  handlers:
    - {name: play handler, listen: all, set_fact: {log: "{{ log + ['play handler'] }}"}}
  post_tasks:
    - import_role: {name: late}
  tasks:
    - assert: {that: ["log == ['dep', 'near', 'top', 'inner', 'dep']", entry is undefined, dep_var == 'dep']}
    - import_role: {name: inner, tasks_from: "{{ part }}/other", allow_duplicates: false}
    - import_role: {name: inner, tasks_from: "{{ part }}/other", allow_duplicates: false}
    - include_role: {name: inner, tasks_from: deep/other.yml, allow_duplicates: false}
    - set_fact: {log: []}
    - {command: "true", notify: all}
    - meta: flush_handlers
    - assert: {that: "log == ['play handler', 'late handler', 'inner handler']"}
    - block:
        - include_tasks: fails.yml
      ignore_errors: true
    - block:
        - {include_tasks: fails.yml, ignore_errors: true}
      rescue:
        - debug: {msg: the include kept ignore_errors to itself}
    - {action: "{{ 'set_' ~ 'fact' }} chosen=yes"}
    - shell: |
        cat <<END
          two
        END
      register: script
    - assert: {that: ["script.stdout == '  two'", chosen is defined]}
    - set_fact: {outer_only: 0}
    - {set_fact: {x: 1}, module_defaults: {set_fact: {both: inner}}}
    - assert: {that: [both == 'inner', outer_only == 0]}
