- hosts: h1
  gather_facts: false
  tasks:
    - {set_fact: {kept: "{{ item }}"}, loop: [1, 2], failed_when: item == 2, ignore_errors: true}
    - {debug: {}, loop: [], register: empty}
    - {debug: {}, loop: [1], when: false, register: none_ran}
    - {debug: {msg: "{{ item.x }}"}, loop: [{x: 1}, {}], register: part, ignore_errors: true}
    - {debug: {}, with_items: "{{ nope }}", when: item > 1, register: undefined_list, ignore_errors: true}
    - {debug: {}, with_items: word, register: word}
    - {debug: {}, loop: [1, 2], changed_when: item == 1, failed_when: item == 2, ignore_errors: true, notify: never}
    - debug: var=kept
    - assert:
        that:
          - empty is skipped and empty.results == [] and none_ran.msg == 'All items skipped'
          - none_ran.results[0].false_condition == false
          - part.results[0].msg == 1 and part.results[1] is failed and undefined_list is failed
          - word.results[0].item == 'word' and kept is undefined
  handlers: [{name: never, fail: {}}]
