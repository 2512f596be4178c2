- hosts: all
  gather_facts: false
  tasks:
    - marker: {word: first}
      register: first
    - marker:
      register: second
    - assert:
        that:
          - first.found == [] and second.found == []
          - first.word == 'first' and second.word == 'none'
          - first.chance != second.chance
          - second.name == '__main__' and second.is_main
          - second.spec == 'ansible.legacy.marker' and second.file == 'marker.py'
