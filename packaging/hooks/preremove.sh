#!/bin/sh
# dpkg passes "remove", and rpm 0, when this is no upgrade.
set -eu
case $1 in remove | 0) ;; *) exit 0 ;; esac
command -v systemctl >/dev/null || exit 0

[ ! -d /run/systemd/system ] || systemctl stop drover-agent.service
systemctl disable --quiet drover-agent.service
if [ "$1" = remove ]; then
  # To dpkg, installing again will look like an upgrade.
  install -d -m 700 /var/lib/drover
  touch /var/lib/drover/enable-on-install
fi
