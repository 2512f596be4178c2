- hosts: h1
  gather_facts: false
  vars_prompt:
    - {name: given, prompt: Given}
    - {name: colour, prompt: Colour, default: blue, private: false}
  tasks:
    - assert: {that: [given == 'flag', colour == 'blue']}
    - set_stats: {data: {n: 1}}
