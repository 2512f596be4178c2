- name: play
  size: 200
  units: tasks
  input: project
  command: drover play --enrolled site.yml
  peer: ansible-playbook site.yml
- name: play with JSON and JUnit
  size: 200
  units: tasks
  input: project
  command: drover play --enrolled site.yml --output json --junit report.xml --profile
- name: play on many hosts
  size: 5000
  units: hosts
  input: |
    hosts >source
    echo '- {hosts: all, gather_facts: false, tasks: [group_by: {key: "s{{ slot }}"}, debug: {msg: "{{ groups.all | length }}"}]}' >site.yml
  command: drover play -i source site.yml
  peer: ansible-playbook -i source site.yml
- name: list-tasks
  size: 500
  units: tasks
  input: project
  command: drover play --enrolled site.yml --list-tasks
  peer: ansible-playbook site.yml --list-tasks
- name: run
  command: drover run --enrolled h1 -a uptime
  peer: ansible h1 -a uptime
- name: check
  size: 500
  units: tasks
  input: project
  command: drover check site.yml
  peer: ansible-playbook site.yml --syntax-check
- name: explain
  size: 500
  units: tasks
  input: project
  command: drover explain --enrolled h1 r7_on site.yml
- name: vault
  size: 1
  units: MB
  prepare: megabytes >f; echo one >old; echo two >new
  command: |
    drover vault encrypt --vault-password-file old f
    drover vault rekey --vault-password-file old --new-vault-password-file new f
    drover vault decrypt --vault-password-file new f
  peer: |
    ansible-vault encrypt --vault-password-file old f
    ansible-vault rekey --vault-password-file old --new-vault-password-file new f
    ansible-vault decrypt --vault-password-file new f
- name: doc
  command: drover doc user
  peer: ansible-doc user
- name: init
  command: DROVER_HOME=home drover init
- name: issue
  size: 50
  units: hosts
  input: DROVER_HOME=home drover init
  command: DROVER_HOME=home drover issue $(seq -f n%.0f $N)
- name: ca and revoke
  size: 50
  units: certificates
  input: export DROVER_HOME=home; drover init; drover issue --role operator $(seq -f n%.0f $N)
  command: export DROVER_HOME=home; drover ca list; drover revoke $(seq -f operator/n%.0f $N)
- name: hosts
  size: 50
  units: hosts
  input: each 'n@ ansible_host=h1' >source
  command: drover hosts -i source
- name: lab
  size: 2
  units: hosts
  command: drover lab --hosts $N -- true
- name: token
  command: drover token n1 --server $SERVER
- name: web
  command: drover web --server $SERVER
- name: jobs
  size: 20000
  units: lines
  input: |
    drover run --enrolled h1 -a "seq $N" --stream --detach --server $SERVER >id
    drover jobs watch "$(cat id)" --server $SERVER
  command: for command in list "show $(cat id)" "watch $(cat id)"; do drover jobs $command --server $SERVER; done
