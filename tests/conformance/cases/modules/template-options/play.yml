- hosts: h1
  gather_facts: false
  vars:
    d: "{{ base }}/{{ inventory_hostname }}"
  tasks:
    - {template: {src: tags.j2, dest: "{{ d }}/", variable_start_string: "<<", variable_end_string: ">>", comment_start_string: "<#", comment_end_string: "#>", output_encoding: latin-1}, register: tags}
    - {template: {src: self.j2, dest: "{{ d }}/self", mode: preserve, newline_sequence: '\r\n'}, register: own}
    - {template: {src: self.j2, dest: "{{ d }}/self", force: false}, register: unforced}
    - {template: {src: self.j2, dest: "{{ d }}/invalid", validate: "false %s"}, register: invalid, ignore_errors: true}
    - {template: {src: undefined.j2, dest: "{{ d }}/undefined"}, register: undefined, ignore_errors: true}
    - {template: {src: missing.j2, dest: "{{ d }}/missing"}, register: missing, ignore_errors: true}
    - {template: {src: self.j2, dest: "{{ d }}/dry"}, check_mode: true, diff: true, register: dry}
    - {shell: "ls; base64 tags.j2", args: {chdir: "{{ d }}"}, register: out}
    - assert:
        that:
          - tags.dest == d ~ '/tags.j2' and own.checksum == want | hash('sha1') and unforced is not changed
          - invalid is failed and 'nothing' in undefined.msg and 'missing.j2' in missing.msg and dry is changed
          - out.stdout_lines == ['self', 'tags.j2', 'aDEg6Qo=']
      vars: {want: "self.j2 self\r\n"}
