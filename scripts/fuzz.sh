#!/usr/bin/env bash
# Runs each fuzz target in turn, since go test fuzzes only one at a time.
#
#   fuzz.sh TIME [PATTERN]     PATTERN picks among lines such as "internal/py/shlex FuzzSplitUndoesJoin"
set -euo pipefail
cd "$(dirname "$0")/.."

grep -rEo --include='*_test.go' '^func Fuzz\w+' agent controller internal plugins |
  sed 's|/[^/]*:func | |' | grep -E "${2:-}" |
  while read -r package target; do
    echo "== $package $target"
    go test "./$package" -run '^$' -fuzz "^$target\$" -fuzztime "$1"
  done
