- name: reload
  set_fact: {reloaded: "{{ reloaded | default([]) + [title, item] }}"}
- name: listener
  set_fact: {heard: true}
  listen: any change
