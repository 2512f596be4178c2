# shellcheck shell=bash
# The suites for slow links. run.sh sources this file.

links=()

# start_link PORT FLAG... leaves in $link_port the port of a slow link to PORT.
start_link() {
  [[ -x ${scratch:?}/link ]] || go build -C "${here:?}" -o "$scratch/link" ./link
  read -r link_port < <(exec "$scratch/link" -to "$@")
  links+=($!)
}

stop_links() {
  ((${#links[@]} == 0)) || kill "${links[@]}"
  links=()
}

agent_port() { drover inventory --host h1 | sed -n 's/.*"drover_port": \([0-9]*\).*/\1/p'; }

with_drover_far() { with_drover "$@" -e drover_port="$far_agent"; }

with_scp() {
  [[ -n ${far_sshd:-} ]] || return 2
  scp -F "$PEER_DIR/ssh_config" -P "$far_sshd" "${3#src=}" "h1:${out:?}/"
}

with_rsync_over_ssh() {
  [[ -n ${far_sshd:-} ]] && command -v rsync >/dev/null || return 2
  rsync -a -e "ssh -F $PEER_DIR/ssh_config -p $far_sshd -c aes128-gcm@openssh.com" "${3#src=}" "h1:${out:?}/h1/"
}

put_old_blob() {
  empty_out
  mkdir "$out/h1"
  cp "$scratch/old-blob" "$out/h1/blob"
  touch -d yesterday "$out/h1/blob"
  sync
}

suite_deltas() {
  local blob=$scratch/blob old=$scratch/old-blob both="with_drover_far with_rsync_over_ssh"
  use_hosts 1
  start_link "$(agent_port)" -mbit 100 -rtt 50ms
  far_agent=$link_port
  if [[ -n ${PEER_PORT:-} ]]; then
    start_link "$PEER_PORT" -mbit 100 -rtt 50ms
    far_sshd=$link_port
  fi
  head -c 256M /dev/urandom >"$old"
  { head -c 100M "$old" && head -c 1M /dev/urandom && tail -c 155M "$old"; } >"$blob"
  compare "256 MiB with 1 MiB replaced, 100 Mbit/s, 50 ms" put_old_blob "$both" "${workloads:?}/blob.yml" -e src="$blob"
  compare "The same on loopback" put_old_blob "with_drover with_rsync" "$workloads/blob.yml" -e src="$blob"
  { head -c 100M "$old" && head -c 1000001 /dev/urandom && tail -c 156M "$old"; } >"$blob"
  compare "256 MiB with 1 MB inserted, 100 Mbit/s, 50 ms" put_old_blob "$both" "$workloads/blob.yml" -e src="$blob"
  head -c 256M /dev/urandom >"$blob"
  compare "256 MiB wholly different, loopback" put_old_blob "with_drover with_rsync" "$workloads/blob.yml" -e src="$blob"
  stop_links
  rm "$blob" "$old"
}

# move_away MILLISECONDS puts h1 and the sshd behind links with that round trip, and leaves their ports in $scratch/far.json.
move_away() {
  local ports=() to
  for to in "$(agent_port)" "${PEER_PORT:-$(agent_port)}"; do
    start_link "$to" -rtt "$1ms"
    ports+=("$link_port")
  done
  printf '{"drover_port": %d, "ansible_port": %d}\n' "${ports[@]}" >"$scratch/far.json"
}

with_drover_in_order() { DROVER_LOOK_AHEAD=never with_drover "$@"; }

suite_latency() {
  local all="with_drover with_mitogen with_drover_in_order" far=(-e "@$scratch/far.json") delay
  use_hosts 1
  for delay in ${DELAYS:-1 20 50 100}; do
    move_away "$delay"
    compare "$delay ms: shell.yml, 1 host" empty_out "$all" "${workloads:?}/shell.yml" "${far[@]}"
    time_once /dev/null with_drover "$workloads/converge.yml"
    compare "$delay ms: converge.yml, 1 host, second run" keep_out "$all" "$workloads/converge.yml" "${far[@]}"
    stop_links
  done
}

suite_network() {
  local text=$scratch/text
  use_hosts 1
  start_link "$(agent_port)" -rtt 20ms
  far_agent=$link_port
  compare "20 ms round trip: one file task" keep_out with_drover_far "${workloads:?}/loop.yml" -e count=1
  compare "20 ms round trip: shell.yml, 20 tasks" empty_out with_drover_far "$workloads/shell.yml"
  compare "20 ms round trip: a loop of 50 file items" empty_out with_drover_far "$workloads/loop.yml" -e count=50
  compare "20 ms round trip: a loop of 50 template items" empty_out with_drover_far "$workloads/template-loop.yml"
  make_tree "$scratch/tree"
  compare "20 ms round trip: 2,000 small files, new" empty_out with_drover_far "$workloads/tree.yml" -e src="$scratch/tree"

  # Go's own source is real text, and is on every machine that can build Drover.
  find "$(go env GOROOT)/src" -name '*.go' -type f -exec cat {} + >"$text.part"
  while (($(stat -c %s "$text" 2>/dev/null || echo 0) < 512 << 20)); do cat "$text.part" >>"$text"; done
  truncate -s 512M "$text"
  start_link "$(agent_port)" -mbit 100
  far_agent=$link_port
  if [[ -n ${PEER_PORT:-} ]]; then
    start_link "$PEER_PORT" -mbit 100
    far_sshd=$link_port
  fi
  compare "512 MiB of text at 100 Mbit/s" empty_out "with_drover_far with_scp" "$workloads/blob.yml" -e src="$text"
  stop_links
  rm "$text" "$text.part"
}
