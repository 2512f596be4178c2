# shellcheck shell=bash
# The suite for relays. run.sh sources this file. The lab's last host is the relay of all, and is itself reached directly.

with_drover_relayed() { with_drover "$@" -i "${scratch:?}/relayed.ini"; }
with_drover_direct() { with_drover "$@"; }

with_scp_jump() {
  [[ -n ${PEER_DIR:-} ]] || return 2
  scp -F "$PEER_DIR/ssh_config" -c aes128-gcm@openssh.com -J jump "${3#src=}" "h1:${out:?}/"
}

suite_relay() {
  local blob=$scratch/blob
  printf 'h50 drover_via=""\n[all:vars]\ndrover_via=h50\n' >"$scratch/relayed.ini"
  use_hosts 50
  compare "shell.yml, 50 hosts, through a relay" empty_out "with_drover_relayed with_drover_direct" "${workloads:?}/shell.yml"
  head -c 512M /dev/urandom >"$blob"
  compare "512 MiB file, through a relay" empty_out "with_drover_relayed with_scp_jump with_drover_direct" \
    "$workloads/blob.yml" -e src="$blob" --limit h1
}
