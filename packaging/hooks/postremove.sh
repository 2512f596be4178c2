#!/bin/sh
set -eu
[ "$1" != purge ] || rm -rf /etc/drover/identity /var/lib/drover
[ ! -d /run/systemd/system ] || systemctl daemon-reload
