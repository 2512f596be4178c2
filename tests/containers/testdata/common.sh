# shellcheck shell=bash
# Gives the runtimes storage of their own, and makes a small root with no Python, /proc or /dev.
set -euo pipefail
trap 'echo "failed at line $LINENO: $BASH_COMMAND"; cat out' ERR
set -E

for dir in /run /var/lib /var/tmp /dev/shm; do
  mount -t tmpfs tmpfs "$dir"
done
mount -t cgroup2 -o ro none /sys/fs/cgroup 2>/dev/null || true # crun needs version 2, though it makes no cgroup here.
export CONTAINERS_CONF=$PWD/containers.conf CONTAINERS_STORAGE_CONF=$PWD/storage.conf BUILDAH_ISOLATION=chroot
cat >storage.conf <<'END'
[storage]
driver = "vfs"
graphroot = "/var/lib/containers"
runroot = "/run/containers"
END
cat >containers.conf <<'END'
[containers]
cgroups = "disabled"
netns = "none"
default_ulimits = []
default_sysctls = []
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
runtime = "crun"
END

mkdir -p root/{bin,etc,srv,home/app}
mkdir -m 1777 root/tmp
for name in sh sleep id cat rm; do
  program=$(type -P "$name")
  cp "$program" root/bin/
  ldd "$program" | grep -o '/[^ ]*' | xargs cp --parents -t root
done
printf 'root:x:0:0::/root:/bin/sh\napp:x:1500:1500::/home/app:/bin/sh\n' >root/etc/passwd
printf 'root:x:0:\napp:x:1500:\nstaff:x:50:app\n' >root/etc/group

# passes and fails run a command, and look for a pattern in what it prints.
passes() {
  "${@:2}" >out 2>&1
  grep -Eq -- "$1" out
}
fails() {
  if "${@:2}" >out 2>&1; then false; fi
  grep -Eq -- "$1" out
}

# none_run checks that no process has a command line that matches.
none_run() {
  if grep -las -- "$1" /proc/[0-9]*/cmdline >out; then false; fi
}
