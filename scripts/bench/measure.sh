# shellcheck shell=bash
# Timing for run.sh, which sources this file and sets $scratch.

print_heading() {
  echo "$(nproc) cores, median of ${RUNS:=5} runs, $(drover --version)"
  echo
  echo '| Work | Drover | Peer | Its time | Drover is faster by |'
  echo '|---|--:|---|--:|--:|'
}

# time_once RESULTS COMMAND... appends the command's wall time to RESULTS.
# A command returns 2 with no recap when its program is missing.
time_once() {
  local results=$1 log=${scratch:?}/log start status=0
  shift
  start=$EPOCHREALTIME
  "$@" >"$log" 2>&1 || status=$?
  if ((status == 0)); then
    echo "$start $EPOCHREALTIME" | awk '{ printf "%.4f\n", $2 - $1 }' >>"$results"
  elif ((status != 2)) || grep -q 'PLAY RECAP' "$log"; then
    echo "bench: $* failed:" >&2
    tail -n 30 "$log" >&2
    exit 1
  fi
}

median() { sort -n "$1" | awk '{ t[NR] = $1 } END { if (NR) print t[int((NR + 1) / 2)] }'; }

# compare TITLE PREPARE "DROVER PEER..." [ARG...] prints a row for each peer. The
# contenders take turns, so that a change in the machine's load meets them alike.
compare() {
  local title=$1 prepare=$2 contenders contender run ours theirs name
  read -ra contenders <<<"$3"
  shift 3
  for contender in "${contenders[@]}"; do : >"$scratch/$contender.times"; done
  for ((run = 0; run < RUNS; run++)); do
    for contender in "${contenders[@]}"; do
      "$prepare"
      time_once "$scratch/$contender.times" "$contender" "$@"
      peer_disconnect
    done
  done
  ours=$(median "$scratch/${contenders[0]}.times")
  ((${#contenders[@]} > 1)) || printf '| %s | %.3f s | | | |\n' "$title" "$ours"
  for contender in "${contenders[@]:1}"; do
    theirs=$(median "$scratch/$contender.times")
    name=${contender#with_}
    awk -v title="$title" -v peer="${name//_/ }" -v ours="$ours" -v theirs="$theirs" 'BEGIN {
      if (theirs == "") printf "| %s | %.3f s | %s | not installed | |\n", title, ours, peer
      else printf "| %s | %.3f s | %s | %.2f s | %.1f times |\n", title, ours, peer, theirs, theirs / ours
    }'
  done
}
