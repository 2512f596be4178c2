- hosts: h1
  gather_facts: false
  vars:
    sealed: !vault |
      $ANSIBLE_VAULT;1.1;AES256
      63633737326162633562366665346661393265313664343964653636326130343665626663396135
      6335386366663633643939636665623461383462623235620a643832373763653536643263396434
      36356634626566646361663536636165636431646564323863643138346165613562636163646638
      6132336337306335360a623835333764313835346466393261386639323030666631383638646439
      6366
  tasks:
    - assert:
        that:
          - lookup('csvfile', 'a', file='odd.csv', delimiter=',').splitlines() == ['two', 'lines']
          - lookup('csvfile', 'b', file='odd.csv', delimiter=',') == 'say "hi" now"'
          - lookup('csvfile', 'c', file='odd.csv', delimiter=',', col=2) == 'last'
          - lookup('csvfile', 'd', file='odd.csv', delimiter=',') == '5" nail'
          - query('ini', 'k[12]    section=s file=keys.ini re=true') == ['x', 'y']
          - query('inventory_hostnames', 'nobody') == []
          - sealed | unvault('gate') == 'note'
          - "'é'.encode() | length == 2"
