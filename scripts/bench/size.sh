# shellcheck shell=bash
# The suite for large inputs. run.sh sources this file.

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
