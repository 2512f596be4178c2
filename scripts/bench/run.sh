#!/usr/bin/env bash
# Times Drover beside its peers in one run, and prints a Markdown table.
#
#   run.sh [SUITE...]     the last lines list the suites (default: all)
#
# RUNS (default 5) is the number of runs behind each median. Agents and sshd are
# already running, and every run opens its connections anew. The peers need
# sshd, ansible-playbook, rsync and parallel-ssh on PATH, and MITOGEN_STRATEGY
# set to Mitogen's ansible_mitogen/plugins/strategy folder. A peer that is
# missing is left out, and its row says so. LARGE_PLAYBOOK, if set, is the full
# path of a playbook of your own whose loading is timed too.
#
# The suite latency runs at the round trips in DELAYS (default "1 20 50 100", in ms).
# The suite roles needs ROLES, a folder of roles that you have fetched: see roles/doc.go.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
PATH=$here/../../bin:$PATH
if [[ -z ${BENCH_IN_LAB:-} ]]; then
  BENCH_IN_LAB=1 exec drover lab --hosts 50 -- "$0" "$@"
fi

# shellcheck source=scripts/bench/peer.sh
source "$here/peer.sh"
# shellcheck source=scripts/bench/measure.sh
source "$here/measure.sh"

workloads=$here/workloads
scratch=$(mktemp -d)
out=$scratch/out
trap 'stop_links; peer_sshd_stop; rm -rf "$scratch"' EXIT
peer_sshd_start || echo "bench: there is no sshd, so only Drover is timed" >&2
export MITOGEN_ANSIBLE_PLAYBOOK=${MITOGEN_ANSIBLE_PLAYBOOK:-ansible-playbook}

# use_hosts N points $inventory at h1..hN, which both the lab and the sshd answer to.
use_hosts() {
  inventory=$scratch/hosts-$1.ini
  peer_inventory "$1" "$inventory" 2>/dev/null || seq -f 'h%g' "$1" >"$inventory"
}

empty_out() { rm -rf "$out" && mkdir "$out" && sync; }
keep_out() { :; }

with_drover() { drover play -i "$inventory" "$@" -e base="$out"; }
with_ansible() { peer_ansible_tuned "$inventory" "$@" -e base="$out"; }
with_mitogen() { peer_mitogen "$inventory" "$@" -e base="$out"; }

suite_playbooks() {
  use_hosts 10
  compare "purge.yml, 10 hosts" empty_out "with_drover with_mitogen with_ansible" "$workloads/purge.yml"
  compare "shell.yml, 10 hosts" empty_out "with_drover with_mitogen with_ansible" "$workloads/shell.yml"
  compare "converge.yml, 10 hosts, first run" empty_out "with_drover with_mitogen" "$workloads/converge.yml"
  compare "converge.yml, 10 hosts, second run" keep_out "with_drover with_mitogen" "$workloads/converge.yml"
}

suite_bridged() {
  use_hosts 10
  compare "20 tasks in Python, 10 hosts" empty_out "with_drover with_mitogen with_ansible" "$workloads/bridged/play.yml"
}

with_drover_run() { drover run all -i "$inventory" -a 'uname -s'; }
with_parallel_ssh() {
  command -v parallel-ssh >/dev/null || return 2
  parallel-ssh -p 50 -h <(seq -f 'h%g' 50) -x "-F $PEER_DIR/ssh_config" -i 'uname -s'
}

suite_fanout() {
  use_hosts 50
  compare "shell.yml, 50 hosts" empty_out "with_drover with_mitogen" "$workloads/shell.yml"
  compare "One command, 50 hosts" keep_out "with_drover_run with_parallel_ssh"
}

# with_rsync PLAYBOOK -e src=PATH sends what that playbook sends, to the same place.
with_rsync() {
  local src=${3#src=} dest=$out/h1/
  [[ -n ${PEER_DIR:-} ]] && command -v rsync >/dev/null || return 2
  if [[ -d $src ]]; then src=$src/ dest=${dest}tree/; fi
  rsync -a --mkpath -e "ssh -F $PEER_DIR/ssh_config -c aes128-gcm@openssh.com" "$src" "h1:$dest"
}

make_tree() {
  local folder
  for folder in "$1"/{1..40}; do
    mkdir -p "$folder"
    head -c $((50 * 2048)) /dev/urandom | split -b 2048 - "$folder/f"
  done
}

suite_files() {
  local blob=$scratch/blob tree=$scratch/tree
  head -c 512M /dev/urandom >"$blob"
  make_tree "$tree"
  use_hosts 1
  compare "512 MiB file, 1 host" empty_out "with_drover with_rsync with_ansible" "$workloads/blob.yml" -e src="$blob"
  compare "2,000 small files, new" empty_out "with_drover with_rsync" "$workloads/tree.yml" -e src="$tree"
  compare "2,000 small files, unchanged" keep_out "with_drover with_rsync" "$workloads/tree.yml" -e src="$tree"
  use_hosts 10
  compare "512 MiB file, 10 hosts" empty_out "with_drover with_ansible" "$workloads/blob.yml" -e src="$blob"
}

with_ansible_alone() {
  command -v ansible-playbook >/dev/null || return 2
  ansible-playbook -i "$inventory" "$@" </dev/null 2>&1 | cat
}

suite_language() {
  inventory=$scratch/many.ini
  seq 2000 | awk '{ print "n" $1, "address=10.0." int($1 / 250) "." $1 % 250, "rack=r" $1 % 40 }' >"$inventory"
  compare "A template over 2,000 hosts' hostvars" keep_out "with_drover with_ansible_alone" "$workloads/hostvars.yml"
  [[ -n ${LARGE_PLAYBOOK:-} ]] || return 0
  inventory=localhost,
  pushd "$(dirname "$LARGE_PLAYBOOK")" >/dev/null
  compare "${LARGE_PLAYBOOK##*/} --list-tasks" keep_out "with_drover with_ansible_alone" "$LARGE_PLAYBOOK" --list-tasks
  popd >/dev/null
}

# Figures that have no peer come as Go benchmarks, below the table.
go_benchmarks() {
  echo
  go test -C "$here/../.." "$1" -run '^$' -bench . -benchtime "$2x" -timeout 0 | sed -n '/^Benchmark/s/^/    /p; /FAIL/,$p'
}

suite_scale() { go_benchmarks ./agent "$RUNS"; }
suite_server() { go_benchmarks ./tests/server 1; }

# CASES is a regular expression that picks among the cases in width/cases, as FAMILY/NAME.
# PATIENCE is how long Ansible gets for a large case.
suite_width() {
  go test -C "$here/width" -run '^$' -bench . -benchtime 1x -timeout 30m -cases "${CASES:-}" -patience "${PATIENCE:-2s}"
}

suite_roles() {
  if [[ -z ${ROLES:-} ]]; then
    echo "bench: ROLES names no folder of roles, so none are timed" >&2
    return
  fi
  go test -C "$here/roles" -run '^$' -bench . -benchtime 1x -timeout 0 -roles "$(realpath "$ROLES")" \
    -sets "${SETS:-}" -delays "${DELAYS:-0 1 20 50 100}" -runs "$RUNS" -peer-runs "${PEER_RUNS:-$RUNS}"
}

# shellcheck source=scripts/bench/network.sh
source "$here/network.sh"
# shellcheck source=scripts/bench/sessions.sh
source "$here/sessions.sh"
# shellcheck source=scripts/bench/relay.sh
source "$here/relay.sh"
# shellcheck source=scripts/bench/growth.sh
source "$here/growth.sh"

print_heading
(($# > 0)) || set -- playbooks bridged fanout files language sessions latency roles network deltas relay width scale server growth
for suite; do "suite_$suite"; done
