- hosts: h1
  gather_facts: false
  vars:
    d: "{{ base }}/{{ inventory_hostname }}"
  tasks:
    - shell: |
        mkdir -p src/app-1.0/bin sent renamed some zip flat newer
        echo run > src/app-1.0/bin/run; chmod 750 src/app-1.0/bin/run; echo doc > src/app-1.0/doc; ln src/app-1.0/doc src/app-1.0/same
        touch -d '2020-01-02 03:04:06' src/app-1.0/doc src/app-1.0/bin/run
        tar -C src --sort=name -cf app.tar app-1.0; gzip < app.tar > app.tgz
        cd src; python3 -m zipfile -c ../app.zip app-1.0
      args: {chdir: "{{ d }}"}
    - {unarchive: {src: "{{ d }}/app.tgz", dest: "{{ d }}/sent", mode: "go-rwx"}, loop: [1, 2], register: sent}
    - {unarchive: {src: "{{ d }}/app.tar", dest: "{{ d }}/renamed", remote_src: true, list_files: true, extra_opts: [--transform, 's/^app-[0-9.]*/app/']}, register: renamed}
    - {unarchive: {src: "{{ d }}/app.tgz", dest: "{{ d }}/some", copy: false, include: [app-1.0/bin]}}
    - {unarchive: &z {src: "{{ d }}/app.zip", dest: "{{ d }}/zip", remote_src: true, exclude: ["*/same"]}, check_mode: true, register: dry}
    - {unarchive: *z, loop: [1, 2], register: zip}
    - {unarchive: {src: "{{ d }}/app.zip", dest: "{{ d }}/flat", remote_src: true, extra_opts: [-j]}}
    - {unarchive: {src: "{{ d }}/src/app-1.0/doc", dest: "{{ d }}/zip", remote_src: true}, register: junk, ignore_errors: true}
    - {unarchive: {src: "{{ d }}/none.tgz", dest: "{{ d }}/zip", remote_src: true}, register: missing, ignore_errors: true}
    - {shell: "find sent renamed some zip flat -type f -printf '%p %m %n %TY\n' | LC_ALL=C sort", args: {chdir: "{{ d }}"}, register: out}
    - assert:
        that:
          - sent.results | map(attribute='changed') | list == [true, false] and sent.results[0].handler == 'TgzArchive'
          - renamed.files == ['app/', 'app/bin/', 'app/bin/run', 'app/doc', 'app/same'] and renamed.dest == d ~ '/renamed'
          - dry is changed and zip.results | map(attribute='changed') | list == [true, false] and zip.results[0].handler == 'ZipArchive'
          - junk.msg is match('Failed to find handler') and missing.msg is search('does not exist')
          - out.stdout_lines == want
      vars:
        want: [flat/doc 644 1 2020, flat/run 750 1 2020, flat/same 644 1 2020,
          renamed/app/bin/run 750 1 2020, renamed/app/doc 644 2 2020, renamed/app/same 644 2 2020,
          sent/app-1.0/bin/run 700 1 2020, sent/app-1.0/doc 600 2 2020, sent/app-1.0/same 600 2 2020,
          some/app-1.0/bin/run 750 1 2020, zip/app-1.0/bin/run 750 1 2020, zip/app-1.0/doc 644 1 2020]
