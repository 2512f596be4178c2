packages: [cron, iptables, openssh-client, tzdata]
probe: iptables -S; iptables -t nat -S; iptables -t mangle -S; ip6tables -S
tasks:
  - iptables: {chain: INPUT, protocol: tcp, destination_port: 22, ctstate: [NEW, ESTABLISHED], syn: match, comment: let ssh in, jump: ACCEPT}
  - iptables: {chain: INPUT, action: insert, rule_num: 1, source: "!192.0.2.0/24", in_interface: eth9, protocol: udp, destination_ports: [53, "60:70"], reject_with: icmp-port-unreachable}
    compare: {runs: [first, second]}
  - iptables: {chain: APP, chain_management: true}
  - iptables: {chain: APP, protocol: tcp, tcp_flags: {flags: [ALL], flags_set: [ACK, RST]}, src_range: 192.0.2.1-192.0.2.5, limit: 2/second, limit_burst: 9, jump: RETURN, ip_version: ipv4}
    compare: {runs: [first]}
  - iptables: {table: nat, chain: PREROUTING, protocol: tcp, match: tcp, destination_port: 80, jump: DNAT, to_destination: "192.0.2.7:8080"}
    compare: {runs: [first]}
  - iptables: {chain: FORWARD, protocol: udp, source_port: 9, out_interface: eth9, jump: DROP, ip_version: both}
    compare: {runs: [first]}
  - iptables: "{{ item }}"
    loop:
      - {chain: OUTPUT, uid_owner: "!0", gid_owner: 4, protocol: icmp, icmp_type: 8, destination: 192.0.2.9, log_prefix: "out ", log_level: info}
      - {chain: MORE, chain_management: true}
      - {chain: MORE, match: [state], ctstate: INVALID, dst_range: 192.0.2.1-192.0.2.2, goto: APP}
      - {table: mangle, chain: OUTPUT, protocol: udp, set_dscp_mark: 8, jump: DSCP, wait: 5}
      - {table: nat, chain: POSTROUTING, out_interface: eth9, jump: SNAT, to_source: 192.0.2.8}
      - {table: nat, chain: OUTPUT, protocol: tcp, destination_port: 81, syn: negate, jump: REDIRECT, to_ports: 8081}
    compare: {runs: [first], ignore: [results.0.rule]} # Ansible leaves the implied -j LOG out of its report.
  - iptables: {chain: MORE, flush: true}
    compare: {runs: [first]}
  - iptables: {chain: FORWARD, policy: DROP}
  - iptables: {chain: INPUT, protocol: tcp, destination_port: 22, ctstate: "NEW,ESTABLISHED", syn: match, comment: let ssh in, jump: ACCEPT, state: absent}
  - iptables: {chain: APP, flush: true}
    compare: {runs: [check, first]}
  - iptables: {chain: APP, chain_management: true, state: absent}
    compare: {runs: [first, second]}
  - iptables: {chain: NOWHERE, jump: ACCEPT}
    compare: {fails: true}
  - iptables: {jump: ACCEPT}
    compare: {fails: true}
