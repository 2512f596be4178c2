- hosts: h1
  gather_facts: false
  vars:
    d: "{{ base }}/{{ inventory_hostname }}"
  tasks:
    - shell: |
        git init -q -b main sub; git -C sub commit -q --allow-empty -m sub
        git init -q -b main origin; cd origin
        echo 1 > f; git add f; git commit -qm one; git tag -a -m v1 v1
        git checkout -qb dev; git submodule -q add "$PWD/../sub" sub; git commit -qm dev; git checkout -q main; rm -rf sub
        echo 2 > f; git commit -qam two; git rev-parse 'v1^{}' main dev
      args: {chdir: "{{ d }}"}
      register: sha
      environment: &env
        {GIT_AUTHOR_NAME: t, GIT_AUTHOR_EMAIL: t, GIT_COMMITTER_NAME: t, GIT_COMMITTER_EMAIL: t, GIT_ALLOW_PROTOCOL: file}
    - {git: {repo: "{{ d }}/origin", clone: false, update: false}, register: asked}
    - {git: &s {repo: "{{ d }}/origin", dest: "{{ d }}/shallow", depth: 1, umask: "0077"}, loop: [1, 2], register: shallow}
    - {git: {<<: *s, version: v1}, register: tagged}
    - {git: {repo: "{{ d }}/origin", dest: "{{ d }}/work", version: "{{ sha.stdout_lines[0] }}"}, loop: [1, 2], register: pinned}
    - {git: {repo: "{{ d }}/origin", dest: "{{ d }}/work", version: dev, update: false}, register: stale}
    - {git: {repo: "{{ d }}/origin", dest: "{{ d }}/work", version: dev}, check_mode: true, register: dry}
    - {git: {repo: "{{ d }}/origin", dest: "{{ d }}/work", version: dev}, loop: [1, 2], register: branch, environment: *env}
    - {git: {repo: "{{ d }}/origin", dest: "{{ d }}/work", version: nope}, register: unknown, ignore_errors: true}
    - {git: {repo: "{{ d }}/origin", dest: "{{ d }}/bare", bare: true}, loop: [1, 2], register: bare}
    - {git: {repo: "{{ d }}/origin", dest: "{{ d }}/apart", separate_git_dir: "{{ d }}/apart.git", archive: "{{ d }}/a.tar", archive_prefix: p/}, loop: [1, 2], register: apart}
    - {git: {repo: "{{ d }}/origin", dest: "{{ d }}/signed", verify_commit: true}, register: unsigned, ignore_errors: true}
    - {shell: "git -C shallow rev-list --count HEAD; stat -c %a shallow/f; git -C work branch --show-current; ls work/sub/.git; tar -tf a.tar", args: {chdir: "{{ d }}"}, register: out}
    - assert:
        that:
          - asked.after == sha.stdout_lines[1] and tagged.after == sha.stdout_lines[0] and stale is not changed
          - dry is changed and dry.after == sha.stdout_lines[2] and branch.results[0].after == dry.after
          - "[shallow, pinned, branch, bare, apart] | map(attribute='results') | flatten | map(attribute='changed') | list == [true, false] * 5"
          - unknown.msg == 'Failed to checkout nope' and unsigned.msg is match('Failed to verify GPG signature')
          - out.stdout_lines == ['1', '600', 'dev', 'work/sub/.git', 'p/', 'p/f']
