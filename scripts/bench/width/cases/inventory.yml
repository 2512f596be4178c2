- name: INI
  size: 5000
  units: hosts
  input: hosts >source
  command: &list drover inventory -i source --list
  peer: &peer-list ansible-inventory -i source --list
- name: YAML
  size: 5000
  units: hosts
  input: hosts >h.ini; drover inventory -i h.ini --list --export --yaml >source
  command: *list
  peer: *peer-list
- name: JSON
  size: 5000
  units: hosts
  input: |
    (echo '{"web": {"hosts": {'; each '"n@": {"slot": @, "labels": ["a", "b"]},'; echo '"last": null}}}') >source
  command: *list
  peer: *peer-list
- name: TOML
  size: 5000
  units: hosts
  input: each '[web.hosts.n@]\nslot = @' >source.toml
  command: drover inventory -i source.toml --list
  peer: ansible-inventory -i source.toml --list
- name: script
  size: 5000
  units: hosts
  input: hosts >h.ini; drover inventory -i h.ini --list >h.json; printf '#!/bin/sh\ncat h.json\n' >source; chmod +x source
  command: *list
  peer: *peer-list
- name: folder
  size: 5000
  units: hosts
  input: |
    mkdir -p source/host_vars source/group_vars
    hosts >source/hosts
    for i in $(seq $((N / 20))); do echo "row: $i" >source/group_vars/rack$i.yml; echo "spare: true" >source/host_vars/n$i.yml; done
  command: *list
  peer: *peer-list
- name: ranges as a graph
  size: 5000
  units: hosts
  input: printf '[web]\nn[1:%s].example.com\n' $N >source
  command: drover inventory -i source --graph
  peer: ansible-inventory -i source --graph
- name: written as YAML
  size: 5000
  units: hosts
  input: hosts >source
  command: drover inventory -i source --list --yaml
  peer: ansible-inventory -i source --list --yaml
- name: patterns
  size: 5000
  units: hosts
  input: hosts >source; seq -f n%.0f 1 2 $N >limit
  command: drover run 'rack*:&site:!role3:~n\d+7' -i source --limit @limit --list-hosts
  peer: ansible 'rack*:&site:!role3:~n\d+7' -i source --limit @limit --list-hosts
