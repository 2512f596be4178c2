packages: [dnf, rpm, createrepo-c, python3-venv] # The same root as for rpm.
setup: |
  mkdir /srv/wheels
  python3 - <<'END'
  import zipfile
  for name, version, needs in ("dr_app", "1.0", "dr-lib>=1"), ("dr_app", "2.0", "dr-lib>=1"), ("dr_lib", "1.5", "none; extra == 'x'"):
      with zipfile.ZipFile(f"/srv/wheels/{name}-{version}-py3-none-any.whl", "w") as wheel:
          info = f"{name}-{version}.dist-info/"
          wheel.writestr(info + "METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nRequires-Dist: {needs}\n")
          wheel.writestr(info + "WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
          wheel.writestr(info + "RECORD", "".join(f"{info}{file},,\n" for file in ("METADATA", "WHEEL", "RECORD")))
  END
  printf '[global]\nno-index = true\nfind-links = /srv/wheels\ndisable-pip-version-check = true\n' >/etc/pip.conf
  echo dr-lib >/root/needs.txt
probe: cd /opt/env/lib/*/site-packages 2>/dev/null && stat -c '%n %a' dr_*
ignore: [stdout, stderr]
tasks:
  - pip: {name: "dr-app>=1,<2", virtualenv: /opt/env, virtualenv_command: /usr/bin/python3 -m venv, umask: "0027"}
    compare: {ignore: [cmd]}
  - pip: {name: dr-app, version: "2.0", virtualenv: /opt/env}
    compare: {runs: [check, first]}
  - pip: {name: dr-lib, state: absent, virtualenv: /opt/env}
    compare: {runs: [first, second]}
  - pip: {name: dr-app, virtualenv: /opt/env} # It lacks a dependency now.
    compare: {runs: [first]}
  - pip: {requirements: needs.txt, chdir: /root, executable: /opt/env/bin/pip}
    compare: {runs: [first]}
  - pip: {name: dr-unknown, virtualenv: /opt/env}
    compare: {fails: true}
  - pip: {name: [a, b], version: "1", virtualenv: /opt/env}
    compare: {fails: true}
