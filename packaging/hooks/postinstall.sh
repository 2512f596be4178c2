#!/bin/sh
# dpkg passes "configure OLD-VERSION", and rpm the number of versions now installed.
set -eu
command -v systemctl >/dev/null || exit 0

removed=/var/lib/drover/enable-on-install
if [ "$1" = 1 ] || { [ "$1" = configure ] && { [ -z "${2:-}" ] || [ -e $removed ]; }; }; then
  systemctl enable --quiet drover-agent.service
  rm -f $removed
fi

[ -d /run/systemd/system ] || exit 0
systemctl daemon-reload
# A running agent is never traded for one that can't start.
if problem=$(/usr/bin/drover-agent check 2>&1); then
  if systemctl is-enabled --quiet drover-agent.service || systemctl is-active --quiet drover-agent.service; then
    systemctl restart drover-agent.service || echo 'drover-agent did not start: see journalctl -u drover-agent' >&2
  fi
else
  printf '%s\nThen run: systemctl restart drover-agent\n' "$problem"
fi
