- import_tasks: sub/first.yml
- include_role: {name: inner}
  vars: {passed: include}
