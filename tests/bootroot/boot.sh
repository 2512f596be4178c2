#!/bin/sh
# Becomes systemd in a throw-away root. It starts as PID 1 of new PID, mount,
# network, UTS and IPC namespaces, and takes its settings from the environment.
# shellcheck disable=SC2154
set -eu

mount --make-rprivate /
echo 0 >"$cgroup/cgroup.procs"
read -r _ # The veth pair is ready.
ip link set lo up
ip address add "$address" dev eth0
ip link set eth0 up

root=$dir/root
mount -t overlay overlay -o "lowerdir=$layers,upperdir=$dir/upper,workdir=$dir/work" "$root"
cd "$root"

mount -t proc proc proc
for shared in proc/sys proc/sysrq-trigger; do
  [ ! -e $shared ] || mount -o bind,ro $shared $shared
done
mount -o bind,ro "$dir/boot_id" proc/sys/kernel/random/boot_id
mount -t sysfs -o ro sysfs sys
mount -t tmpfs -o mode=755 tmpfs run
mount -t tmpfs -o mode=755 tmpfs dev
for device in null zero full random urandom tty; do
  touch dev/$device
  mount --bind /dev/$device dev/$device
done
mkdir dev/pts dev/shm
mount -t devpts -o newinstance,ptmxmode=666,mode=620,gid=5 devpts dev/pts
ln -s pts/ptmx dev/ptmx
printf %s "$folders" | while IFS=: read -r inside outside; do
  mount --mkdir -o bind,ro "$outside" ".$inside"
done

pivot_root . mnt
umount -l /mnt
exec unshare --cgroup sh -c "mount -t cgroup2 cgroup2 /sys/fs/cgroup &&
  exec env -i container=test setpriv --bounding-set $dropped /lib/systemd/systemd" </dev/null
