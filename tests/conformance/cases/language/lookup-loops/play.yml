- hosts: all
  gather_facts: false
  vars:
    secret: !vault |
      $ANSIBLE_VAULT;1.1;AES256
      65386539313733363265646339316634623462306538366363363535353732303964633439336361
      6533623439336538366337313639613538386462343362650a336435353432383730633536306365
      38663264336433313333383166356537646535396133376234616631636432353432626663613366
      3563623431343661630a396532616463666237623462376638633037376232303631343836386239
      3430
    config: {password: "{{ secret }}"}
    shared: {a: &ports [80], b: *ports, c: "{{ users }}", d: "{{ users }}"}
    users: [{name: ann, ids: [1, 2]}]
  pre_tasks:
    - file: {path: "{{ base }}/{{ inventory_hostname }}", state: directory}
  roles: [r]
  tasks:
    - {debug: {msg: "{{ item }}"}, with_nested: [[1], "{{ [2, 3] }}"], register: nested}
    - {debug: {msg: "{{ item }}"}, with_together: [[1, 2], [3]], register: together}
    - {debug: {msg: "{{ item }}"}, with_indexed_items: [[a, b], c], register: indexed}
    - {debug: {msg: "{{ item }}"}, with_subelements: ["{{ users }}", ids], register: subelements}
    - {debug: {msg: "{{ item }}"}, with_dict: "{{ users[0] }}", register: entries}
    - {debug: {msg: "{{ item }}"}, with_sequence: "start=2 end={{ 2 + 2 }} stride=2 format=n%02d", register: numbers}
    - {debug: {msg: "{{ item }}"}, with_sequence: "2", register: short}
    - {debug: {msg: "{{ item }}"}, with_inventory_hostnames: ["all:!h2"], register: names}
    - {debug: {msg: "{{ item }}"}, with_lines: cat files/other.txt, register: lines}
    - {debug: {msg: "{{ item }}"}, with_file: [other.txt], register: contents}
    - {debug: {msg: "{{ item }}"}, with_items: [1, "{{ omit }}", [2]], register: kept}
    - assert:
        that:
          - nested.results | map(attribute='item') == [[1, 2], [1, 3]]
          - together.results | map(attribute='item') == [[1, 3], [2, none]]
          - indexed.results | map(attribute='item') == [[0, 'a'], [1, 'b'], [2, 'c']]
          - "subelements.results | map(attribute='item') == [[{'name': 'ann'}, 1], [{'name': 'ann'}, 2]]"
          - entries.results | map(attribute='item.key') == ['name', 'ids']
          - numbers.results | map(attribute='item') == ['n02', 'n04']
          - short.results | map(attribute='item') == ['1', '2']
          - names.results | map(attribute='item') == ['h1', 'h3']
          - lines.results[0].item == 'play file'
          - contents.results[0].item == 'play file'
          - kept.results | map(attribute='item') == [1, 2]

    - name: All hosts get the one password that is stored
      set_fact: {password: "{{ lookup('password', base ~ '/h1/passwords/db chars=digits length=12') }}"}
    - assert:
        that:
          - password is match('\d{12}$')
          - ansible_play_hosts | map('extract', hostvars, 'password') | unique | length == 1

    - name: to_yaml keeps a vaulted value encrypted, until a filter has touched it
      assert:
        that:
          - secret is vault_encrypted
          - "'hidden' is not vault_encrypted"
          - "'!vault |' in config | to_nice_yaml"
          - "'hidden' not in config | to_nice_yaml"
          - "'hidden' in config | to_json"
          - "'hidden' in [secret | trim] | to_yaml"
          - "'hidden' in [secret ~ ''] | to_yaml"
          - "'&' not in shared | to_yaml"
