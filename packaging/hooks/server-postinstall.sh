#!/bin/sh
# Restarts a running server, so that it runs the new program. One that is stopped stays so.
set -eu
[ -d /run/systemd/system ] || exit 0
systemctl daemon-reload
systemctl is-active --quiet drover-server.service || exit 0

# A reload has the new program check all that it needs, so a running server is never traded for one that can't start.
if systemctl reload drover-server.service; then
  # Running jobs get their shutdown_grace. Not waiting lets one of them be the job that upgrades this package.
  systemctl try-restart --no-block drover-server.service
else
  echo 'drover-server still runs the old program: see journalctl -u drover-server, then restart it' >&2
fi
