# Render one template that reads the variables of every host.
- name: List every host
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Render the list
      set_fact:
        listing: |
          {% for name in groups.all %}
          {{ hostvars[name].address }} {{ name }} # rack {{ hostvars[name].rack | upper }}
          {% endfor %}

    - name: Check it
      assert:
        that: listing.splitlines() | length == groups.all | length
        quiet: true
