# shellcheck shell=bash
# The sessions suite, for run.sh. Every run connects and logs in anew.

peer_ssh() {
  [[ -n ${PEER_DIR:-} ]] || return 2
  "$1" -F "$PEER_DIR/ssh_config" -o ControlPath=none "${@:2}"
}

with_drover_shell() { drover shell "$@" </dev/null; }
with_ssh() { peer_ssh ssh "$@" </dev/null; }

with_drover_cp() { drover cp "$@"; }
with_scp() { peer_ssh scp "$@"; }

suite_sessions() {
  local blob=${scratch:?}/blob lab
  # Both ends get an empty home, since bash reads ~/.bashrc for a remote command.
  mkdir "$scratch/home"
  # shellcheck disable=SC2016 # The lab's shell expands it.
  exec {lab}< <(HOME=$scratch/home drover lab --hosts 1 -- sh -c 'echo "$$ $DROVER_HOME"; exec sleep 3600')
  local holder DROVER_HOME
  read -r -u "$lab" holder DROVER_HOME
  export DROVER_HOME
  compare "A shell opens, runs true and closes" keep_out "with_drover_shell with_ssh" -T h1 true
  compare "The same on a terminal" keep_out "with_drover_shell with_ssh" -tt h1 true
  head -c 512M /dev/urandom >"$blob"
  compare "drover cp, 512 MiB" empty_out "with_drover_cp with_scp" "$blob" "h1:${out:?}/"
  kill "$holder"
}
