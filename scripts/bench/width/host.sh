# shellcheck shell=sh
# Gives the host what the cases need: packages of each kind, a signing key, a service and a web server.

mkdir -p /srv/rpm /srv/wheels /etc/yum.repos.d /tmp/build
cd /tmp/build || exit
printf 'Name: sample\nVersion: 1\nRelease: 1\nSummary: s\nLicense: none\nBuildArch: noarch\n%%description\n' >sample.spec
for name in $(seq -f sample%.0f 10); do
  mkdir -p "$name/DEBIAN" "$name-1.dist-info"
  printf 'Package: %s\nVersion: 1\nArchitecture: all\nMaintainer: Drover\nDescription: s\n' "$name" >"$name/DEBIAN/control"
  dpkg-deb -Znone --build "$name" "/srv/apt/$name.deb"
  printf '%%package -n %s\nSummary: s\n%%description -n %s\n%%files -n %s\n' "$name" "$name" "$name" >>sample.spec
  printf 'Metadata-Version: 2.1\nName: %s\nVersion: 1\n' "$name" >"$name-1.dist-info/METADATA"
  printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >"$name-1.dist-info/WHEEL"
  touch "$name-1.dist-info/RECORD"
  zip -qr "/srv/wheels/$name-1-py3-none-any.whl" "$name-1.dist-info"
done
index-repository
rpmbuild --quiet -bb --define '_rpmdir /srv/rpm' sample.spec
createrepo_c --quiet /srv/rpm
printf '[local]\nname=local\nbaseurl=file:///srv/rpm\ngpgcheck=0\n' >/etc/yum.repos.d/local.repo

gpg --quiet --batch --passphrase '' --quick-generate-key sample@example.com rsa2048 sign never
gpg --armor --export >/srv/key.asc

printf '[Service]\nExecStart=sleep infinity\n[Install]\nWantedBy=multi-user.target\n' >/etc/systemd/system/sample.service
printf '[Service]\nExecStart=python3 -m http.server 80 --directory /w\n[Install]\nWantedBy=multi-user.target\n' >/etc/systemd/system/web.service
# The cases restart services far more often than systemd allows by default.
printf 'DefaultStartLimitIntervalSec=0\n' >>/etc/systemd/system.conf
systemctl daemon-reexec
systemctl enable --quiet --now web
