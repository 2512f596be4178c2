- hosts: all
  roles:
    - "{{ lookup('env', 'MOLECULE_PROJECT_DIRECTORY') }}"
