- hosts: h1
  gather_facts: false
  tasks:
    - {aging: {}, register: aged}
    - assert:
        that:
          - aged.deprecations | map(attribute='msg') == ['colour is going', 'size is going']
          - aged.deprecations | map(attribute='collection_name') | unique == ['acme.paint']
          - aged.deprecations[0].version == '9.0.0'
          - aged.deprecations[1].date == '2040-01-01'
