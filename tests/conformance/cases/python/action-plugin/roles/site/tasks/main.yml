- {publish: {src: page.j2, dest: "{{ d }}/page", mode: "0640"}, check_mode: true, register: foreseen}
- {stat: {path: "{{ d }}/page"}, register: absent_yet}
- {publish: {src: page.j2, dest: "{{ d }}/page", mode: "0640"}, diff: true, register: first}
- {publish: {src: page.j2, dest: "{{ d }}/page", mode: "0640"}, register: second}
- {publish: {skip: true}, register: skipped}
- {publish: {}, register: refused, ignore_errors: true}
- {round_trip: {path: "{{ d }}/blob"}, register: trip}
- {round_trip: {path: "{{ d }}/other"}, delegate_to: h3, register: delegated}
- {crash: {}, vars: {ports: {h1: 1}}, register: crashed, ignore_errors: true}
- {slurp: {src: "{{ d }}/page"}, register: page}
- assert:
    quiet: true
    that:
      - foreseen is changed and not absent_yet.stat.exists and first is changed and second is not changed and second.mode == '0640'
      - page.content | b64decode | trim == 'hello ' ~ inventory_hostname ~ ' added 3 h2 -'
      - skipped is skipped and 'src is needed' in refused.msg
      - trip.same and trip.status == 4 and trip.said == 'SHOUT' and trip.size == 512000 and trip.own == d ~ '/blob' and acted
      - delegated.same and (crashed is failed) == (inventory_hostname == 'h2')
