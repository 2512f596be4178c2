packages: [cron, iptables, openssh-client, tzdata]
setup: |
  useradd ada
  echo '5 4 * * * /bin/true by hand' | crontab -u ada -
  unit() { printf '[Service]\n%b\n[Install]\nWantedBy=multi-user.target\n' "$2" >"/lib/systemd/system/$1.service"; }
  unit app 'ExecStart=/bin/sleep infinity\nExecStartPre=/bin/sh -c "echo start >>/srv/log"\nExecReload=/bin/sh -c "echo reload >>/srv/log"'
  unit each@ 'ExecStart=/bin/sleep infinity'
  unit broken 'Type=oneshot\nExecStart=/bin/false'
  systemctl daemon-reload
paths: [/srv/log, /etc/cron.d/app, /etc/systemd/user, /etc/systemd/system/app*, /etc/systemd/system/*/app*, /etc/systemd/system/*/each*]
probe: |
  systemctl is-active app each@a
  crontab -u ada -l
ignore: [status.*Timestamp*, status.*PID, status.InvocationID, status.Exec*, status.CPUUsage*, status.Memory*, status.ControlGroupId, status.TasksCurrent,
  status.After, status.Before, status.Requires, status.WantedBy, status.Conflicts]
tasks:
  - service: {name: app, state: started, enabled: true}
  - systemd: {name: app.service, state: restarted, daemon_reload: true}
    compare: {runs: [check, first]}
  - service: {name: app, state: reloaded, sleep: 1}
    compare: {runs: [first]}
  - ansible.builtin.systemd_service: {unit: app, state: stopped, enabled: false}
  - service: {name: app, state: reloaded, daemon_reload: true}
    compare: {runs: [first]}
  - systemd: {name: app, masked: true, state: stopped}
  - systemd: {name: app, state: started}
    compare: {fails: true}
  - systemd: {name: app, masked: false, enabled: true}
    compare: {runs: [first]}
  - systemd: {name: app, masked: true, enabled: false}
    compare: {runs: [first, second]}
  - systemd: {name: each@a, state: started, enabled: true}
    compare: {runs: [first, second]}
  - systemd: {daemon-reload: true, daemon_reexec: true}
    compare: {runs: [first]}
  - systemd: {name: each@b, state: started, no_block: true, force: true}
    compare: {runs: [first]}
  - systemd: {name: systemd-tmpfiles-clean.timer, scope: global, enabled: true}
    compare: {runs: [first, second]}
  - systemd: {name: broken, state: started}
    compare: {fails: true}
  - service: {name: nowhere, state: stopped}
    compare: {fails: true}
  - systemd: {name: "app*", state: stopped}
    compare: {fails: true}
  - systemd: {state: started}
    compare: {fails: true}
  - service_facts:
    compare:
      runs: [first]
      ignore: [ansible_facts.services.drover-agent*]
  - cron: {name: nightly, user: ada, job: /bin/true a, hour: 2, minute: "*/5"}
  - cron: {name: nightly, user: ada, job: /bin/true b, special_time: daily, disabled: true}
    compare: {runs: [first, second]}
  - cron: {name: PATH, user: ada, env: true, job: /bin}
    compare: {runs: [first, second]}
  - cron: {name: MAILTO, user: ada, env: true, value: "", insertafter: PATH}
    compare: {runs: [first]}
  - cron: {name: PATH, user: ada, env: true, state: absent}
    compare: {runs: [first]}
  - cron: {name: nightly, user: ada, state: absent}
  - cron: {name: sweep, user: ada, cron_file: app, job: /bin/true c, weekday: 1}
  - cron: {name: sweep, cron_file: app, state: absent}
  - cron: {name: sweep, cron_file: app, job: /bin/true}
    compare: {fails: true}
  - cron: {name: both, job: /bin/true, special_time: daily, hour: 1}
    compare: {fails: true}
  - cron: {name: late, user: ada, job: /bin/true, minute: never}
    compare: {fails: true}
