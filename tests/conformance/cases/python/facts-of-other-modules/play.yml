- hosts: h1
  gather_facts: false
  tasks:
    - {gather_facts: {}, vars: {ansible_network_os: nosuch}, register: device, ignore_errors: true}
    - gather_facts: {gather_timeout: 1, parallel: true}
      vars: {ansible_facts_modules: [dawdle]}
      register: late
      ignore_errors: true
    - assert: {that: [device is failed, late is failed, ansible_facts.hostname is undefined]}
