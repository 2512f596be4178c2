- name: A first_found loop searches the folder that suits its action, and skips undefined names
  include_vars: "{{ item }}"
  with_first_found: ["{{ never_set }}.yml", {files: ["{{ never_set }}", none.yml, pick.yml]}]
- template: {src: "{{ item }}", dest: "{{ base }}/{{ inventory_hostname }}/out"}
  with_first_found: pick.yml
- set_fact: {picked: "{{ lookup('file', item) }}"}
  with_first_found: [pick.yml]
- fail:
  with_first_found: [{files: [none.yml], skip: true}]
- assert:
    that:
      - found == 'role vars'
      - picked == 'role file'
      - lookup('file', base ~ '/' ~ inventory_hostname ~ '/out') == 'role template ' ~ inventory_hostname
      - lookup('file', 'other.txt') == 'play file'
      - query('fileglob', '*.yml') | map('basename') == ['pick.yml']
      - query('first_found', 'other.txt', skip=true) == []
