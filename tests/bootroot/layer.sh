#!/bin/sh
# Fills a layer over a base root, in a new mount namespace that has the network.
# usage: layer.sh BASE DIR 'PACKAGES TO INSTALL' 'PACKAGES TO OFFER'
set -eu
base=$1 dir=$2

root=$dir/root
mkdir "$root" "$dir/work" "$dir/tree"
mount -t overlay overlay -o "lowerdir=$base,upperdir=$dir/tree,workdir=$dir/work" "$root"
mount -t proc proc "$root/proc"
for file in /etc/resolv.conf /etc/hosts; do
  touch "$root$file"
  mount -o bind,ro $file "$root$file"
done

install=$3 offer=$4 chroot "$root" sh -eu <<'END'
export DEBIAN_FRONTEND=noninteractive LC_ALL=C
echo force-unsafe-io >/etc/dpkg/dpkg.cfg.d/unsafe-io
printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d
mkdir -p /srv/apt
[ -z "$install$offer" ] || apt-get update </dev/null
[ -z "$install" ] || apt-get install -y --no-install-recommends $install </dev/null
apt-get clean
if [ -n "$offer" ]; then
  apt-get install -y --download-only --reinstall $offer </dev/null
  mv /var/cache/apt/archives/*.deb /srv/apt
fi
rm /usr/sbin/policy-rc.d

cat >/usr/local/sbin/index-repository <<'INDEX'
#!/bin/sh -e
cd /srv/apt
for deb in *.deb; do
  [ -e "$deb" ] || continue
  name=$(echo "$deb" | tr % _) # apt would decode it.
  [ "$name" = "$deb" ] || mv "$deb" "$name"
  [ "$name.entry" -nt "$name" ] || {
    dpkg-deb --field "$name"
    printf 'Filename: ./%s\nSize: %s\nSHA256: %s\n\n' "$name" "$(stat -c %s "$name")" "$(sha256sum <"$name" | cut -c-64)"
  } >"$name.entry"
  cat "$name.entry"
done >Packages
apt-get update -qq
INDEX
chmod +x /usr/local/sbin/index-repository
echo 'deb [trusted=yes] file:/srv/apt ./' >/etc/apt/sources.list
index-repository

: >/etc/machine-id
systemctl mask getty.target console-getty.service systemd-binfmt.service proc-sys-fs-binfmt_misc.automount \
  systemd-pstore.service dev-hugepages.mount sys-fs-fuse-connections.mount sys-kernel-config.mount \
  sys-kernel-debug.mount sys-kernel-tracing.mount systemd-journald-audit.socket \
  apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer e2scrub_reap.service fstrim.timer
END
