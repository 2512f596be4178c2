# shellcheck shell=bash
# The suites for many hosts and for large inputs. run.sh sources this file.

# Each host has a connection and a handshake of its own, to one of the lab's agents.
use_many_hosts() {
  inventory=${scratch:?}/many-$1.ini
  seq "$1" | awk '{ print "n" $1, "ansible_host=h" $1 % 20 + 1 }' >"$inventory"
}

with_drover_peak() {
  local timer=(env)
  [[ ! -x /usr/bin/time ]] || timer=(/usr/bin/time -f %M -o "$scratch/peak")
  "${timer[@]}" drover play -i "$inventory" "$@"
}

suite_scale() {
  local count
  for count in 100 1000 10000; do
    use_many_hosts "$count"
    compare "One task, $count hosts, cold" keep_out with_drover_peak "${workloads:?}/ping.yml" --tags first
    compare "Two tasks, $count hosts" keep_out with_drover_peak "$workloads/ping.yml"
    [[ ! -s $scratch/peak ]] || echo "| The controller's peak memory for that | $(($(<"$scratch/peak") >> 10)) MiB | | | |"
  done
}

with_drover_inventory() { drover inventory -i "$1" --list; }
with_ansible_inventory() {
  command -v ansible-inventory >/dev/null || return 2
  ansible-inventory -i "$1" --list </dev/null 2>&1 | cat
}

suite_width() {
  local size tag
  use_hosts 1
  for size in 1 10; do
    for tag in edit filters result; do
      compare "wide.yml --tags $tag, size $size" empty_out "with_drover with_ansible" "$workloads/wide.yml" --tags "$tag" -e size="$size"
    done
    compare "A loop of ${size},000 file items" empty_out with_drover "$workloads/loop.yml" -e count="${size}000"
    seq $((size * 5000)) | awk '$1 % 100 == 1 { print "[g" $1 "]" } { print "n" $1, "rack=" $1 % 40 }' >"$scratch/hosts.ini"
    drover inventory -i "$scratch/hosts.ini" --list --yaml >"$scratch/hosts.yml"
    compare "Listing an INI inventory of $((size * 5)),000 hosts" keep_out "with_drover_inventory with_ansible_inventory" "$scratch/hosts.ini"
    compare "Listing a YAML inventory of $((size * 5)),000 hosts" keep_out "with_drover_inventory with_ansible_inventory" "$scratch/hosts.yml"
  done
}
