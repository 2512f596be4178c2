vars: {ansible_python_interpreter: /usr/bin/python3}
ansible_packages: [python3-apt]
tasks:
  - setup: {gather_subset: [min]}
    compare:
      runs: [first]
      only: [ansible_facts.ansible_distribution*, ansible_facts.ansible_os_family, ansible_facts.ansible_pkg_mgr,
        ansible_facts.ansible_service_mgr, ansible_facts.ansible_architecture, ansible_facts.ansible_user_*]
