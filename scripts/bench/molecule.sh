#!/usr/bin/env bash
# Times Molecule's converge step on a podman container, under Drover and under Ansible.
# It needs root, podman, crun, Debian's python3, molecule and the collection containers.podman.
set -euo pipefail

top=$(cd "$(dirname "$0")/../.." && pwd)
if [[ -z ${BENCH_IN_NAMESPACES:-} ]]; then
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  BENCH_IN_NAMESPACES=1 HOME=$scratch PATH=$top/bin:$PATH unshare --mount --pid --net --uts --ipc --cgroup \
    --fork --kill-child --mount-proc --wd "$scratch" "$top/scripts/bench/molecule.sh" </dev/null
  exit
fi

# shellcheck source=tests/containers/testdata/common.sh
source "$top/tests/containers/testdata/common.sh"

# Ansible needs Python and a few more programs in the image.
python=$(readlink -f /usr/bin/python3)
library=/usr/lib/$(basename "$python")
programs=("$python" /bin/{mkdir,chmod,chown,uname,echo,cp,mv,ls,dd,grep} /usr/bin/{env,tr})
cp -r --parents -t root "${programs[@]}" /usr/bin/python3 "$library"
ldd "${programs[@]}" "$library"/lib-dynload/*.so | grep -o ' /[^ ]*' | sort -u | xargs cp --parents -t root
mkdir root/root
tar -C root -c . | podman import -q - small >out

drover links links >out
cp -r "$top/tests/containers/testdata/site" .
links=$PWD/links
cd site

# converge NAME PATH prints how long the step took, apart from Molecule's own start.
converge() {
  local -x PATH=$2 NO_COLOR=1
  molecule create >out 2>&1
  molecule converge 2>&1 | while IFS= read -r line; do echo "$EPOCHREALTIME $line"; done >out
  awk -v name="$1" '/converge.*Executing/ { start = $1 } /converge.*Executed/ { printf "| %s | %.1f s |\n", name, $1 - start }' out
  molecule destroy >out 2>&1
}

printf '| Under | Converge step |\n|---|---|\n'
converge Drover "$links:$PATH"
converge Ansible "$PATH"
