# shellcheck shell=bash
# The suite that looks for work that grows faster than its size. run.sh sources this file.
# Each grow_NAME N writes play.yml for N of something, and perhaps the inventory `hosts`, in the current folder.

play_head() { printf -- '- hosts: all\n  gather_facts: false\n'; }
tasks_head() { play_head && echo '  tasks:'; }
# each N TEXT prints TEXT for each number up to N, with that number for @.
each() { seq "$1" | awk -v text="$2" '{ line = text; gsub(/@/, $1, line); print line }'; }
many_hosts() { echo "h[1:$1]" >hosts; }

grow_tasks() { tasks_head && each "$1" '  - debug: msg=@'; }
grow_plays() { each "$1" '- {hosts: all, gather_facts: false, tasks: [debug: msg=@]}'; }
grow_facts() { tasks_head && each "$1" '  - set_fact: v@=1'; }
grow_registers() { tasks_head && each "$1" '  - {debug: msg=1, register: v@}'; }
grow_cached_facts() { tasks_head && each "$1" '  - set_fact: v@=1 cacheable=true'; }
grow_facts_in_a_loop() { tasks_head && echo "  - {set_fact: {'v{{ item }}': 1}, loop: '{{ range($1) | list }}'}"; }
grow_facts_set_again() { grow_facts "$1" && each "$1" '  - set_fact: v@=2'; }
grow_items() { tasks_head && echo "  - {debug: msg=1, loop: '{{ range($1) | list }}', register: r, loop_control: {extended: true}}"; }
grow_list_fact() { tasks_head && echo "  - {set_fact: {l: '{{ l | default([]) + [item] }}'}, loop: '{{ range($1) | list }}'}"; }
grow_list_fact_of_templates() {
  play_head && printf '  vars: {entry: {n: "{{ item }}"}}\n  tasks:\n'
  echo "  - {set_fact: {l: '{{ l | default([]) + [entry, (item, 1)] }}'}, loop: '{{ range($1) | list }}'}"
}
grow_dict_fact() { tasks_head && echo "  - {set_fact: {d: '{{ d | default({}) | combine({item: 1}) }}'}, loop: '{{ range($1) | list }}'}"; }
grow_dict_fact_of_templates() {
  play_head && printf '  vars: {entry: {n: "{{ item }}"}}\n  tasks:\n'
  echo "  - {set_fact: {d: '{{ d | default({}) | combine({item: entry}) }}'}, loop: '{{ range($1) | list }}'}"
}
grow_nested_dict_fact() {
  tasks_head
  echo "  - {set_fact: {d: '{{ d | default({}) | combine({0: {item: 1} }, recursive=true) }}'}, loop: '{{ range($1) | list }}'}"
}
grow_variables() { play_head && echo '  vars:' && each "$1" '    v@: "{{ @ }}"' && echo '  tasks:' && each "$1" '  - debug: var=v@'; }
grow_handlers() {
  tasks_head && each "$1" '  - {debug: msg=1, changed_when: true, notify: h@}'
  echo '  handlers:' && each "$1" '  - {name: h@, debug: msg=1, listen: topic@}'
}
grow_includes() { echo '- debug: msg=1' >one.yml && tasks_head && each "$1" '  - include_tasks: one.yml'; }
grow_include_loop() { echo '- debug: msg=1' >one.yml && tasks_head && echo "  - {include_tasks: one.yml, loop: '{{ range($1) | list }}'}"; }
grow_include_vars() { echo 'v: 1' >one.yml && tasks_head && each "$1" '  - include_vars: {file: one.yml, name: v@}'; }

make_roles() {
  local i
  each "$1" 'roles/r@/tasks roles/r@/defaults roles/r@/handlers' | xargs mkdir -p
  for ((i = 1; i <= $1; i++)); do
    echo "- {debug: var=v$i, changed_when: true, notify: h$i}" >"roles/r$i/tasks/main.yml"
    echo "v$i: 1" >"roles/r$i/defaults/main.yml"
    echo "- {name: h$i, debug: msg=1}" >"roles/r$i/handlers/main.yml"
  done
}
grow_roles() { make_roles $(($1 / 5)) && play_head && echo '  roles:' && each $(($1 / 5)) '  - r@'; }
grow_included_roles() { make_roles $(($1 / 5)) && tasks_head && each $(($1 / 5)) '  - include_role: name=r@'; }
grow_role_loop() { make_roles 1 && tasks_head && echo "  - {include_role: name=r1, loop: '{{ range($1) | list }}'}"; }

grow_hosts() { many_hosts "$1" && tasks_head && echo "  - debug: msg={{ groups.all | length }}{{ ansible_play_hosts[0] }}"; }
grow_failing_hosts() { many_hosts "$1" && tasks_head && echo '  - {block: [fail: msg=1], rescue: [meta: end_host]}'; }
grow_serial() { many_hosts "$1" && play_head && printf '  serial: 1\n  tasks: [debug: msg=1]\n'; }
grow_serial_reading_hosts() { many_hosts "$1" && play_head && printf '  serial: 1\n  tasks: [debug: "msg={{ ansible_play_hosts[0] }}"]\n'; }
grow_free() { many_hosts "$1" && play_head && printf '  strategy: free\n  tasks: [debug: msg=1, meta: end_host]\n'; }
grow_groups() { each "$1" '[g@]\nh@\n[g@:vars]\nv=@' >hosts && tasks_head && echo "  - debug: msg={{ groups[group_names[0]] }}{{ v }}"; }
grow_add_host() { tasks_head && echo "  - {add_host: 'name=n{{ item }} groups=new,g{{ item }}', loop: '{{ range($1) | list }}'}"; }
grow_add_host_tasks() { tasks_head && each "$1" '  - add_host: name=n@ groups=new'; }
grow_group_by() { many_hosts "$1" && tasks_head && echo '  - group_by: key=g{{ inventory_hostname }}'; }
grow_hosts_includes() {
  many_hosts "$1" && echo '- debug: msg=1' >one.yml && tasks_head
  echo "  - {include_tasks: one.yml, loop: ['{{ inventory_hostname }}']}"
}
grow_delegated_facts() {
  many_hosts "$1" && tasks_head
  echo "  - {set_fact: x=1, delegate_to: '{{ item }}', delegate_facts: true, loop: '{{ groups.all }}', run_once: true}"
}
grow_group_by_reading_groups() {
  many_hosts "$1" && tasks_head
  echo '  - {group_by: "key=g{{ inventory_hostname }}", when: "groups.all | length > 0"}'
}
grow_group_by_searching_all() { many_hosts "$1" && tasks_head && echo '  - {group_by: key=same, when: "inventory_hostname in groups.all"}'; }
grow_serial_group_by() {
  many_hosts "$1" && play_head
  printf '  serial: 1\n  tasks: [group_by: key=done, debug: "msg={{ groups.done | length }}"]\n'
}
grow_serial_clearing_errors() { many_hosts "$1" && play_head && printf '  serial: 1\n  tasks: [meta: clear_host_errors]\n'; }
grow_stats_of_hosts() { many_hosts "$1" && tasks_head && echo "  - set_stats: {data: {l: ['{{ inventory_hostname }}']}}"; }
grow_stats_of_items() {
  tasks_head
  echo "  - {set_stats: {data: {l: ['{{ item }}'], d: '{{ {item: 1} }}', s: 'item {{ item }}'}}, loop: '{{ range($1) | list }}'}"
}

# vars_folder N FOLDER fills a folder with files that set one variable each.
vars_folder() { mkdir -p "$2" && seq "$1" | awk -v dir="$2" '{ file = dir "/" $1 ".yml"; print "v" $1 ": 1" >file; close(file) }'; }
grow_group_vars_files() { vars_folder "$1" group_vars/all && grow_hosts "$1"; }
grow_role_vars_files() { vars_folder "$1" roles/r/defaults/main && play_head && echo '  roles: [r]'; }
grow_include_vars_folder() { vars_folder "$1" many && tasks_head && echo '  - include_vars: dir=many'; }
grow_templated_vars_files() {
  many_hosts "$1" && each "$1" 'v@: 1' >one.yml && play_head
  printf '  vars: {kind: one}\n  vars_files: ["{{ kind }}.yml"]\n  tasks: [set_fact: a=1, set_fact: b=1]\n'
}
grow_listed_vars_files() { grow_templated_vars_files "$1" && each "$1" '- v@: 1' >one.yml; }

in_template() { tasks_head && printf '  - debug:\n      msg: >-\n        %s\n' "$1"; }
grow_string() { in_template "{% set n = namespace(s='') %}{% for i in range(${1}0) %}{% set n.s = n.s ~ i %}{% endfor %}{{ n.s | length }}"; }
grow_list() { in_template "{% set n = namespace(l=[]) %}{% for i in range(${1}0) %}{% set n.l = n.l + [i] %}{% endfor %}{{ n.l | length }}"; }
grow_indexing() { in_template "{% set s = 'é' * ${1}0 %}{% for i in range(${1}0) %}{% if s[i] == 'x' %}x{% endif %}{% endfor %}"; }

# cpu_of NAME N prints the CPU seconds of one case.
cpu_of() (
  TIMEFORMAT='%U %S'
  cd "$(mktemp -d -p "${scratch:?}")" || exit
  echo h1 >hosts
  "grow_$1" "$2" >play.yml
  { time drover play -i hosts play.yml >log 2>&1 || tail -n 5 log >&3; } 3>&2 2>took
  awk '{ print $1 + $2 }' took
)

# CASES is a regular expression that picks among the names.
suite_growth() {
  local name
  printf '\n| Growth, in CPU time | 1,000 | 10,000 | Ratio |\n|---|--:|--:|--:|\n'
  for name in $(compgen -A function grow_ | sed 's/^grow_//' | grep -E "${CASES:-.}"); do
    echo "$name $(cpu_of "$name" 1000) $(cpu_of "$name" 10000)" |
      awk '{ printf "| %s | %.2f s | %.2f s | %.0f |\n", $1, $2, $3, $3 / $2 }'
  done
}
