- hosts: h1
  gather_facts: false
  vars: {site: {port: 80, since: 2020-01-02, motto: !unsafe "{{ x }}"}}
  tasks:
    - assert:
        that:
          - site | to_json(profile=item) == site | to_json
          - site | to_nice_json(profile=item) == site | to_nice_json
          - (site | to_json | from_json(profile=item)).port == 80
      loop: [tagless, fallback_to_str]
    - {debug: {msg: "{{ site | to_json(profile='nosuch') }}"}, ignore_errors: true}
