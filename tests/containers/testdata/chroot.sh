# shellcheck shell=bash source=tests/containers/testdata/common.sh
. "$DATA/common.sh"

find root | sort >before
passes 'failed=0' drover play -i "$PWD/root," -c community.general.chroot "$DATA/play.yml" -e "{expected: 0 $HOME / none none}"
none_run '[4]242'
none_run '[_]_guest'
find root ! -name made | sort | diff before -

# Output is live, and a cancel ends the task.
drover run all -i root, -c chroot -m shell -a 'echo started; sleep 4242' >out 2>&1 &
until grep -q started out; do sleep 0.1; done
kill -TERM $!
wait $! || true
none_run '[4]242'

# Native modules need nothing at all in the root.
mkdir empty
passes CHANGED drover run all -i empty, -c chroot -m copy -a 'content=hello dest=/file'
[ "$(ls -A empty)" = file ]

# A plan works in a copy of the project, where the folder's path would lead astray.
cp "$DATA/play.yml" .
fails "connection chroot, which a plan" drover plan -i empty, -c chroot play.yml -o plan

fails "can't enter the chroot gone: there is no such folder" drover run all -i gone, -c chroot -m ping

# The number in a program's header says that it is for RISC-V.
printf '\363' | dd of=root/bin/sh bs=1 seek=18 conv=notrunc status=none
fails 'its programs are for riscv64, and the agent is for' drover run all -i root, -c chroot -m ping
fails 'is not a Linux program' drover run all -i root, -c chroot -m ping -e drover_agent_program=before
find root ! -name made | sort | diff before -
