- hosts: h1
  gather_facts: false
  vars:
    d: "{{ base }}/{{ inventory_hostname }}"
  tasks:
    - {shell: "printf 'a\\r\\nb\\r\\n' > crlf; printf 'caf\\351\\n' > latin; echo a > real; ln -s real link", args: {chdir: "{{ d }}"}}
    - {lineinfile: {path: "{{ d }}/crlf", line: a}, register: present}
    - {lineinfile: {path: "{{ d }}/crlf", regexp: "^b$", line: c}}
    - {lineinfile: {path: "{{ d }}/latin", regexp: "^café$", line: thé, encoding: latin-1}}
    - {lineinfile: {path: "{{ d }}/real", line: b, mode: "0600", backup: true}, register: linked}
    - {lineinfile: {path: "{{ d }}/real", line: b, mode: "0640"}, register: mode_only}
    - {lineinfile: {path: "{{ d }}/link", line: c, validate: "false %s"}, register: invalid, ignore_errors: true}
    - {replace: {path: "{{ d }}/link", regexp: a, replace: z, backup: true, validate: "grep -q z %s"}, register: replaced}
    - {blockinfile: {path: "{{ d }}/new/b", block: x, create: true}, check_mode: true, register: dry}
    - {lineinfile: {path: "{{ d }}/none", line: x, state: absent}, register: absent}
    - {lineinfile: {path: "{{ d }}", line: x}, register: directory, ignore_errors: true}
    - {shell: "test -L link && ! test -e new && cat crlf real {{ linked.backup }} {{ replaced.backup_file }} && base64 latin", args: {chdir: "{{ d }}"}, register: out}
    - assert:
        that:
          - present is not changed and present.backup == '' and dry is changed and absent.msg == 'file not present'
          - linked.msg == 'line added and ownership, perms or SE linux context changed'
          - mode_only.msg == 'ownership, perms or SE linux context changed'
          - invalid.msg is match('failed to validate. rc.1 error') and directory.rc == 256
          - out.stdout_lines == ['a', 'c', 'z', 'b', 'a', 'a', 'b', 'dGjpCg==']
