packages: [dnf, rpm, createrepo-c, python3-venv]
vars: {ansible_python_interpreter: /usr/bin/python3}
setup: |
  cat >/root/key.asc <<END
  -----BEGIN PGP PUBLIC KEY BLOCK-----

  mQENBGs4ttUBCACZRRbBmDUg2m73svh03mWrqbQCrNBPGtFv/SlncMnSo8jUJ8QV
  2xn6pC9FM3JcIqAxNE1apahs/YsCW972oSyzegtYm5KlBxQwpyZllnLeut8NSs8o
  6tbEvosso+ojDE4nw44jzCMxx7z+43Mc91NndUaa8DGvdWzExKcn0qCNH+QQGCb4
  oH5g7ZJ6HUpT0gMCmUdKQI86djGl360pSHl/5uFm6quwLhO/LbM1HV08h7CQMlRN
  jb8aC9Lv18uEVl1F0huSGjI+5Lm466NxODPMzd0QebN1S1vX/NV4M/c6CdvwbpYh
  2S+ug+7iqP0KjtA03m21PZaSn3JWsqv2JIlxABEBAAG0EURyb3ZlciB0ZXN0IGtl
  eSBSiQFOBBMBCgA4FiEEZGYZSIkqOPD9U+jq2zwyCXcVvBwFAms4ttUCGwMFCwkI
  BwIGFQoJCAsCBBYCAwECHgECF4AACgkQ2zwyCXcVvBzBSAf8CjEQidoVg5ahkNe/
  OvvCpansThRj8Lk/albnqIsuj797ehC8u2fpjepfShEYPpURGchUfFmLEMKD2rDt
  40kl1+WOZQ3koelhYFRvZcYrNtU8zf6LJyfPRCCWnFCkV5csuALxYTkrn1il8HPc
  imUdeX+1b+Dc1YSR9ypqIxNWztqYFcQWhr5WSai6Waj98x/JUFW1DUYeAflZ31Hm
  6ZY/LCMwHg57ygZ0ZsirY/biB35USP//LQBLLB+7WPf4AhNzB0RDk1zArDVrXX8u
  ukWe2BvorbOKu3lDET14IVk+lYXmLoM+zfBckJucGAgVk9G4EeybBN2OMG1+6T45
  DnQO6A==
  =IheH
  -----END PGP PUBLIC KEY BLOCK-----
  END
  build() { # NAME VERSION FIELDS
    printf "Name: $1\nVersion: $2\nRelease: 1\nBuildArch: noarch\nLicense: MIT\nSummary: a test\n$3%%description\n%%files\n" >/tmp/spec
    rpmbuild --quiet --define '_rpmdir /srv/rpm' -bb /tmp/spec
  }
  build dr-app 1.0 'Requires: dr-lib\n'
  build dr-app 2.0 'Requires: dr-lib\n'
  build dr-lib 0.5 'Epoch: 1\nProvides: dr-virtual\n'
  build dr-local 1
  mv /srv/rpm/noarch/dr-local* /root/local.rpm
  createrepo_c --quiet --no-database /srv/rpm
  mkdir -p /etc/yum.repos.d /etc/dnf/vars
  echo 1 >/etc/dnf/vars/releasever
paths: [/etc/yum.repos.d]
probe: rpm --query --all --queryformat '%{NEVRA}\n' | sort
tasks:
  - set_fact: {pkg_mgr: dnf, cacheable: true}
    compare: {runs: [first], only: []}
  - yum_repository: {name: local, description: A test, baseurl: "file:///srv/rpm", gpgcheck: true}
  - yum_repository: {name: other, file: local, description: Another, baseurl: ["file:///a", "file:///b"], enabled: false, exclude: [a, b], priority: 5, mode: "0600"}
    compare: {runs: [first, second]}
  - yum_repository: {name: other, file: local, state: absent}
  - yum_repository: {name: bad, description: No address}
    compare: {fails: true, only: [msg]}

  - dnf: {name: dr-app}
    compare: {fails: true} # It is not signed.
  - dnf: {name: dr-app-1.0, disable_gpg_check: true}
    compare: {ignore: [results]} # Ansible's are in no order.
  - dnf: {name: "dr-app, dr-virtual, dr-lib >= 0.1"}
    compare: {runs: [first]}
  - dnf: {name: dr-app, state: latest, disable_gpg_check: true}
  - yum: {name: dr-app-1.0, disable_gpg_check: true}
    compare: {runs: [first]}
  - package: {name: dr-app-1.0, allow_downgrade: true, disable_gpg_check: true, use: dnf}
    compare: {runs: [first]}
  - dnf: {name: /root/local.rpm, disable_gpg_check: true}
    compare: {runs: [first, second], ignore: [results]}
  - package_facts: {manager: rpm}
    compare: {runs: [first]}
  - dnf: {name: dr-app, state: absent}
  - dnf: {name: "*", state: latest, disable_gpg_check: true, download_only: true, download_dir: /root}
    compare: {runs: [first]}
  - dnf: {autoremove: true}
    compare: {runs: [first]}
  - dnf: {name: dr-unknown, disable_gpg_check: true}
    compare: {fails: true, only: [msg, failures, rc]}

  - rpm_key: {key: /root/key.asc, fingerprint: 99CD7D6132FD580F28D01EC4EE756E0455E3D45B}
    compare: {fails: true}
  - rpm_key: {key: /root/key.asc, fingerprint: 64661948892A38F0FD53E8EADB3C32097715BC1C}
  - rpm_key: {key: DB3C32097715BC1C, state: absent}
  - yum_repository: {name: local, state: absent}
    compare: {runs: [first]}
