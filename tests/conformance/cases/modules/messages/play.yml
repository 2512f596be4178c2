# The words that playbooks look for in msg, to let one failure pass and no other.
- hosts: h1
  gather_facts: false
  vars:
    d: "{{ base }}/{{ inventory_hostname }}"
  tasks:
    - shell: echo text > plain && ln -s loop loop
      args: {chdir: "{{ d }}"}
    - lineinfile: {path: "{{ d }}/none", line: a}
      register: result
      failed_when: "'does not exist' not in result.msg"
    - blockinfile: {path: "{{ d }}/none", block: a}
      register: result
      failed_when: "'does not exist' not in result.msg"
    - replace: {path: "{{ d }}/none", regexp: a}
      register: result
      failed_when: "'does not exist' not in result.msg"
    - replace: {path: /dev/null, regexp: a, replace: '\D'}
      register: result
      failed_when: "'Unable to process replace' not in result.msg"
    - file: {path: "{{ d }}/none"}
      register: result
      failed_when: "'is absent, cannot continue' not in result.msg"
    - file: {path: "{{ d }}/none/deep", state: touch}
      register: result
      failed_when: "'could not touch target' not in result.msg"
    - file: {path: "{{ d }}/plain/deep", state: directory}
      register: result
      failed_when: "'Not a directory' not in result.msg"
    - file: {path: "{{ d }}/plain", owner: nobody-at-all}
      register: result
      failed_when: "'failed to look up user' not in result.msg"
    - copy: {content: a, dest: "{{ d }}/none/deep"}
      register: result
      failed_when: "'does not exist' not in result.msg"
    - copy: {src: "{{ d }}/none", dest: "{{ d }}/other", remote_src: true}
      register: result
      failed_when: "'not found' not in result.msg"
    - copy: {src: none, dest: "{{ d }}/other"}
      register: result
      ignore_errors: true
    - assert: {that: "'Could not find or access' in result.msg"}
    - slurp: {src: "{{ d }}/none"}
      register: result
      failed_when: "'not found' not in result.msg"
    - slurp: {src: "{{ d }}/plain/deep"}
      register: result
      failed_when: "'Unable to slurp file' not in result.msg"
    - stat: {path: "{{ d }}/loop", follow: true}
      register: result
      failed_when: "'Too many levels of symbolic links' not in result.msg"
    - find: {paths: "{{ d }}/none"}
      register: result
      failed_when: "'Not all paths' not in result.msg"
    - unarchive: {src: "{{ d }}/none", dest: "{{ d }}", remote_src: true}
      register: result
      failed_when: "'does not exist' not in result.msg"
    - unarchive: {src: "{{ d }}/plain", dest: "{{ d }}", remote_src: true}
      register: result
      failed_when: "'Failed to find handler' not in result.msg"
    - command: {cmd: "{{ d }}/none"}
      register: result
      failed_when: "'Error executing command' not in result.msg"
    - command: {cmd: "false"}
      register: result
      failed_when: "'non-zero return code' not in result.msg"
    - getent: {database: passwd, key: nobody-at-all}
      register: result
      failed_when: "'could not be found in the database' not in result.msg"
