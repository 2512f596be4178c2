- {name: first, fail: {}}
- block:
    - {name: second, debug: {}}
  always: [debug: {}]
