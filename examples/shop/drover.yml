# Try it: drover lab --hosts web1,web2,db1 --server --project examples/shop -- bash
jobs:
  restart:
    description: Restart the shop on some web servers
    playbook: restart.yml
    inventory: inventory
    inputs:
      reason: {type: text, pattern: ".{3,80}", description: "Why, for the log"}
      targets: {type: hosts, group: web, required: false}
      drain: {type: boolean, default: true, description: Let open requests finish}

  rotate:
    description: Give a user of the shop a new password
    playbook: rotate.yml
    inventory: inventory
    inputs:
      user: {type: choice, choices: [app, report]}
      password: {type: secret}

  deploy:
    description: Write the shop's settings
    playbook: deploy.yml
    inventory: inventory
    diff: true
    inputs: &settings
      workers: {type: number, min: 1, max: 64, default: 4}
      log_level: {type: choice, choices: [warn, info, debug], default: warn}

  deploy-reviewed:
    description: The same, once somebody else has approved the plan
    playbook: deploy.yml
    inventory: inventory
    approval: true
    inputs: *settings

schedules:
  # `drover drift` then lists the hosts whose settings are not what deploy would write.
  nightly:
    job: deploy
    cron: "30 3 * * *"
    time_zone: Europe/Berlin
    check: true
