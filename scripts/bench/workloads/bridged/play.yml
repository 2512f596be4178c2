# Twenty tasks that no native module serves: a module of the project's own, and five from the collections in the ansible package.
- hosts: all
  gather_facts: false
  vars:
    d: "{{ base }}/{{ inventory_hostname }}"
  tasks:
    - setting: {path: "{{ d }}.json", name: port, value: 8080}
    - setting: {path: "{{ d }}.json", name: workers, value: 4}
    - setting: {path: "{{ d }}.json", name: debug, value: false}
    - setting: {path: "{{ d }}.json", name: region, value: north}
    - setting: {path: "{{ d }}.json", name: port, value: 8080}
    - community.general.pam_limits: {dest: "{{ d }}.limits", domain: app, limit_type: soft, limit_item: nofile, value: "4096"}
    - community.general.pam_limits: {dest: "{{ d }}.limits", domain: app, limit_type: soft, limit_item: nproc, value: "512"}
    - community.general.pam_limits: {dest: "{{ d }}.limits", domain: app, limit_type: soft, limit_item: core, value: "0"}
    - community.general.crypttab: {path: "{{ d }}.crypttab", name: swap, backing_device: /dev/swap, state: present}
    - community.general.crypttab: {path: "{{ d }}.crypttab", name: data, backing_device: /dev/data, state: present}
    - community.general.crypttab: {path: "{{ d }}.crypttab", name: logs, backing_device: /dev/logs, state: present}
    - community.general.filesize: {path: "{{ d }}.image", size: 4KiB}
    - community.general.filesize: {path: "{{ d }}.image", size: 8KiB}
    - community.general.filesize: {path: "{{ d }}.image", size: 8KiB}
    - community.general.archive: {path: "{{ d }}.json", dest: "{{ d }}.gz", format: gz}
    - community.general.archive: {path: "{{ d }}.json", dest: "{{ d }}.zip", format: zip}
    - community.general.archive: {path: "{{ d }}.json", dest: "{{ d }}.tar", format: tar}
    - community.general.read_csv: {path: "{{ d }}.limits", fieldnames: [line], delimiter: "|"}
    - community.general.read_csv: {path: "{{ d }}.crypttab", fieldnames: [line], delimiter: "|"}
    - community.general.read_csv: {path: "{{ d }}.json", fieldnames: [line], delimiter: "|"}
