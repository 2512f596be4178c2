- hosts: h1
  gather_facts: false
  module_defaults:
    group/site.tools.echoes: {colour: red}
    site.tools.front: {size: 2}
  tasks:
    - name: a group reaches a module through its old name, and Ansible's own keys stay out of the result
      site.tools.echo:
      register: plain
    - name: a name that is routed to an action plugin takes that plugin's defaults, and not the module's
      site.tools.routed:
      register: routed
    - assert:
        that:
          - "plain.given == {'colour': 'red'}"
          - "routed.fronted == {'size': 2}"
