#!/bin/sh
# Installs or updates drover-agent from a release tarball. It is safe to run again:
# it keeps the configuration and the credentials, and restarts the agent only if something changed.
set -eu
umask 022

usage() {
  cat <<'END'
usage: install-agent.sh [--enroll FILE] [TARBALL]

  TARBALL        drover_VERSION_linux_ARCH.tar.gz, which is checked against any SHA256SUMS
                 beside it. With none, this script must be in the unpacked tarball.
  --enroll FILE  take the credentials that `drover issue` wrote to FILE
END
}

fail() {
  printf 'install-agent: %s\n' "$*" >&2
  exit 1
}

tarball='' bundle=''
while [ $# -gt 0 ]; do
  case $1 in
  -h | --help) usage && exit ;;
  --enroll) bundle=${2:?--enroll needs a file} && shift ;;
  -*) fail "unknown flag $1; see --help" ;;
  *) [ -z "$tarball" ] || fail 'give one tarball' && tarball=$1 ;;
  esac
  shift
done
[ "$(id -u)" = 0 ] || fail 'run this as root'

# Beside the installed program, the new one can be run even where /tmp is noexec.
new=/usr/bin/.drover-agent.$$
work=$(mktemp -d)
trap 'rm -rf "$work" "$new"' EXIT

from=$(dirname "$0")
if [ -n "$tarball" ]; then
  [ -f "$tarball" ] || fail "there is no file $tarball"
  sums=$(dirname "$tarball")/SHA256SUMS
  if [ -f "$sums" ]; then
    grep -qi "^$(sha256sum <"$tarball" | cut -c-64) " "$sums" || fail "the checksum of $tarball is not in $sums; fetch it again"
  fi
  tar -xzf "$tarball" -C "$work" --strip-components=1 || fail "$tarball is not a whole tarball"
  from=$work
fi
[ -f "$from/drover-agent" ] || fail "there is no drover-agent in ${tarball:-$from}; give a Linux release tarball"
install -m 755 "$from/drover-agent" "$new"
version=$("$new" --version) || fail "this drover-agent does not run here; is it built for $(uname -m)?"
running_before=false
if systemctl is-active --quiet drover-agent 2>/dev/null; then
  running_before=true
  [ -n "$bundle" ] || "$new" check >/dev/null || fail 'the new agent would not start, so nothing was changed'
fi

changed=false
# put FILE PATH MODE replaces PATH in one step, if it differs.
put() {
  if ! [ -f "$2" ] || [ "$(sha256sum <"$1")" != "$(sha256sum <"$2")" ]; then
    install -D -m "$3" "$1" "$2.new"
    mv -f "$2.new" "$2"
    changed=true
  fi
}
put "$new" /usr/bin/drover-agent 755
put "$from/drover-agent.service" /usr/lib/systemd/system/drover-agent.service 644
put "$from/completions/drover-agent.bash" /usr/share/bash-completion/completions/drover-agent 644
put "$from/docs/install.md" /usr/share/doc/drover-agent/install.md 644
[ -e /etc/drover/agent.yml ] || put "$from/agent.yml" /etc/drover/agent.yml 644
install -d /usr/lib/drover/plugins

if [ -n "$bundle" ]; then
  before=$(cat /etc/drover/identity/*.pem 2>/dev/null | sha256sum)
  /usr/bin/drover-agent enroll "$bundle" >/dev/null
  [ "$before" = "$(cat /etc/drover/identity/*.pem 2>/dev/null | sha256sum)" ] || changed=true
fi
if $changed; then echo "Installed $version."; else echo "Unchanged: $version."; fi

if ! [ -d /run/systemd/system ]; then
  echo 'systemd is not running. Have your service manager run: drover-agent serve'
  exit
fi
systemctl daemon-reload
systemctl enable --quiet drover-agent
if ! /usr/bin/drover-agent check; then
  echo 'Then run: systemctl restart drover-agent'
elif $changed || ! $running_before; then
  systemctl restart drover-agent
fi
