# The configuration of drover-agent. Each setting is shown with its default.
#
# After a change, run `drover-agent check` BEFORE `systemctl restart drover-agent`:
# a mistake stops the agent, which may be the only way into this host.
# `systemctl reload drover-agent` applies a new policy, relay_to or certificates, and changes nothing on a mistake.

# The address and port that controllers connect to. With no address, it means all of them.
#listen: ":7411"

# To open no port and hold a tunnel to a server instead, add a line such as
# `dial_out_to: drover.example.com`.
# `drover-agent join --dial-out` needs no such line.

# To let controllers reach other agents through this one, list their networks in a line such as
# `relay_to: [10.0.0.0/8]`.

# This host's key and certificate, and the CAs that it trusts. `drover-agent enroll` fills it.
#identity_dir: /etc/drover/identity

# Holds the results of background jobs.
#state_dir: /var/lib/drover

# Third-party plugins. Only root may be able to write to them.
#plugin_dir: /usr/lib/drover/plugins

# Who ran which module, as whom, when, and with what result. It is rotated at 32 MiB, and four old files are kept.
#audit_log: /var/lib/drover/audit.jsonl

# Runs the tasks that have no remote_user, ansible_user or become. The default is the user that
# enrolment recorded, or else the agent's own.
#default_user: root

# How long a task goes on after its controller has vanished.
#lease: 90s

# debug, info, warn or error. The log goes to the journal: `journalctl -u drover-agent`.
#log_level: info

# With no policy, each controller may do all that its certificate allows. With one,
# a task or a session must also match a rule, and one rule must be for admin.
# Names, users and plugins may be patterns. For example:
#policy:
#  - roles: [admin, operator]
#    users: ["*"]
#    plugins: ["*"]
#    actions: [shell, cp, forward]
#  - roles: [ci]
#    names: [shop-*]
#    users: [deploy]
#    plugins: [shell, files, facts]
