# shellcheck shell=sh
# What the cases' scripts make their inputs with.

# each FORMAT prints a line for each of 1 to $N, with the number for every @.
each() { seq "${N:?}" | awk -v format="$1" '{ line = format; gsub("@", $1, line); print line }'; }

settings() { seq -f 'option_%.0f = a value of the usual length' "$N"; }

megabytes() { head -c "${N}000000" /dev/urandom; }

# files FOLDER makes $N files of a line each, in one folder.
files() { mkdir -p "$1" && settings | split -l 1 -a 5 -d - "$1/f"; }

# tree FOLDER makes $N files, 50 to a folder, up to five folders deep.
tree() {
  seq $((N / 50)) | sed "s|.|/d&|g; s|^|$1|; s|\$|/conf/live|" | tee /tmp/folders.$$ | xargs mkdir -p
  awk '{ for (i = 0; i < 50; i++) { f = $0 "/f" i ".conf"; print "file", NR, i >f; close(f) } }' /tmp/folders.$$
  rm /tmp/folders.$$
}

# hosts prints an INI inventory of $N hosts, each in a rack of 20 and in one of 8 roles.
hosts() {
  seq "$N" | awk '$1 % 20 == 1 { print "[rack" int($1 / 20) "]" } { print "n" $1, "slot=" $1 % 20, "asset=s" $1 * 7919 }'
  for role in 0 1 2 3 4 5 6 7; do
    printf '[role%s:vars]\nhttp_port=80%s\n[role%s]\n' $role $role $role
    seq -f n%.0f $((role + 1)) 8 "$N"
  done
  echo '[site:children]'
  seq -f rack%.0f 0 $((N / 20 - 1))
}

# project makes site.yml, with $N tasks in roles of ten.
project() {
  printf -- '- hosts: all\n  gather_facts: false\n  roles:\n' >site.yml
  for role in $(seq -f r%.0f $((N / 10))); do
    mkdir -p "roles/$role/tasks" "roles/$role/defaults"
    echo "    - $role" >>site.yml
    echo "{http_port: 80, ${role}_on: true}" >"roles/$role/defaults/main.yml"
    for task in 0 1 2 3 4 5 6 7 8 9; do
      echo "- {name: Step $task, debug: {msg: '{{ http_port + $task }}'}, when: ${role}_on, tags: t$task}"
    done >"roles/$role/tasks/main.yml"
  done
}
