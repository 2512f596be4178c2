- hosts: h1
  gather_facts: false
  vars:
    d: "{{ base }}/{{ inventory_hostname }}"
  tasks:
    - copy: {dest: "{{ d }}/{{ item.0 }}", content: "{{ item.1 }}"}
      loop: [[empty, ""], [number, 12], [flag, true], [list, [1, é]], [text, "é\r\n"]]
      register: made
    - {copy: {content: x, dest: "{{ d }}/m", mode: 0640}, register: octal}
    - {copy: {content: x, dest: "{{ d }}/m", mode: "u+x,g=u,o+t"}, register: symbolic}
    - {copy: {content: "y", dest: "{{ d }}/m", validate: "grep -q y %s", checksum: "{{ 'y' | hash('sha1') }}"}, register: valid}
    - {copy: {content: z, dest: "{{ d }}/m", validate: "sh -c 'echo out; echo err >&2; exit 3' %s"}, register: invalid, ignore_errors: true}
    - copy: "{{ item }}"
      loop:
        - {dest: "{{ d }}/m"}
        - {dest: "{{ d }}/m", src: a, content: b}
        - {dest: "{{ d }}", content: b}
        - {dest: "{{ d }}/m", src: missing}
        - {dest: "{{ d }}/m", src: "{{ d }}/missing", remote_src: true}
        - {dest: "{{ d }}/m", content: z, validate: "true"}
        - {dest: "{{ d }}/m", content: z, checksum: abc}
      register: bad
      ignore_errors: true
    - {copy: {src: secret, dest: "{{ d }}/plain"}, register: plain}
    - {copy: {src: secret, dest: "{{ d }}/sealed", decrypt: false}, register: sealed}
    - {stat: {path: "{{ d }}/m"}, register: m}
    - assert:
        that:
          - made.results | map(attribute='checksum') | list == ['', '12', 'True', '[1, "' ~ backslash ~ 'u00e9"]', text] | map('hash', 'sha1') | list
          - octal.mode == '0640' and octal.md5sum == 'x' | hash('md5') and symbolic.mode == '01770' and valid.mode == '01770'
          - invalid.exit_status == 3 and invalid.stdout_lines == ['out'] and invalid.stderr_lines == ['err']
          - bad.results | select('failed') | length == 7 and m.stat.checksum == 'y' | hash('sha1')
          - bad.results[0].msg is search('src .or content. is required') and bad.results[3].msg is search("Could not find or access 'missing'")
          - plain.checksum == 'hidden' | hash('sha1') and sealed.size > 100
      vars: {backslash: \, text: "é\r\n"}
