- hosts: rack_a
  gather_facts: false
  tasks:
    - assert:
        that:
          - groups.all | sort == ['h1', 'h2', 'h3'] and groups.rack_a == ['h1', 'h3'] and groups.cloud == ['h3'] and groups.ungrouped == []
          - hostvars.h1.place == 'a-front' and hostvars.h3.place == 'a-back' and hostvars.h3.region == 'north'
          - hostvars.h3.tag | length == 11 and hostvars.h1.inventory_file is search('1-hosts')
