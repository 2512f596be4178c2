# Settings for `drover serve`, in its DROVER_HOME. docs/server.md describes each.
metrics_listen: 127.0.0.1:7414
retention: 180d
job_memory: 2GiB

rules:
  - name: github-main
    issuer: https://token.actions.githubusercontent.com
    audience: drover.example.com
    claims:
      repository: acme/infra
      repository_owner_id: "1234567" # A name can pass to another owner; an id can't.
      ref: refs/heads/main
    actions: [play]
    hosts: ["web*", "lb1"]
    users: [root, deploy]

  - name: gitlab-main
    issuer: https://gitlab.com
    audience: drover.example.com
    claims:
      project_id: "7654321"
      ref: main
      ref_type: branch # A tag may be named main too.
      ref_protected: "true"
    actions: [play]
    hosts: ["web*"]
    users: [deploy]

  # These people see both pipelines' jobs, and approve or stop them.
  - name: approvers
    certificate: client/ops-*
    actions: [view, answer, cancel]
    jobs: [github-main, gitlab-main]
