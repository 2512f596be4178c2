#!/bin/sh
# dpkg passes "remove", and rpm 0, when this is no upgrade. The home, with the CA keys, stays.
set -eu
case $1 in remove | 0) ;; *) exit 0 ;; esac
[ ! -d /run/systemd/system ] || systemctl stop drover-server.service
