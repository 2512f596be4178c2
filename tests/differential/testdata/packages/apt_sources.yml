ansible_packages: [python3-apt, python3-debian, gnupg, debconf-utils]
vars:
  ansible_python_interpreter: /usr/bin/python3
  key: |
    -----BEGIN PGP PUBLIC KEY BLOCK-----

    mDMEazi21RYJKwYBBAHaRw8BAQdAQOBHr1TUtqDaGQqIPqqBsiZe2VUpvb9dA0nx
    YfFbf6y0EURyb3ZlciB0ZXN0IGtleSBBiJAEExYIADgWIQSZzX1hMv1YDyjQHsTu
    dW4EVePUWwUCazi21QIbAwULCQgHAgYVCgkICwIEFgIDAQIeAQIXgAAKCRDudW4E
    VePUW+5yAQCE+iFq4CMaYZxFL+YiqjMUKOZ9cnjbExGATzIoGF3cOAEA6vbIyYtf
    jexrR9OHrsfQdM8EN1z9cJUluEuexMP5VAU=
    =h3zr
    -----END PGP PUBLIC KEY BLOCK-----
setup: |
  cat >/root/b.asc <<END
  -----BEGIN PGP PUBLIC KEY BLOCK-----

  mDMEazi21RYJKwYBBAHaRw8BAQdABzVlbG99xhoHDePI/vS05rmHOEwb85CngUU7
  afQVSOu0EURyb3ZlciB0ZXN0IGtleSBCiJAEExYIADgWIQQ7JXKPwRfbOBlcT3GY
  6J1JAtgvMwUCazi21QIbAwULCQgHAgYVCgkICwIEFgIDAQIeAQIXgAAKCRCY6J1J
  AtgvM5OdAP4uVBA+sbp9sngHO20++V1uWA1hB7P2ucqO5lsj8V9bpgD+PQUUm6IV
  a5cIiUfh9MyQLsY1xzhXQUAijFkIQHetDga4OARrOLbWEgorBgEEAZdVAQUBAQdA
  pqTSqy16efstwgb8d7B4+jaYur/tnuuwsUgCO8DGDE8DAQgHiHgEGBYIACAWIQQ7
  JXKPwRfbOBlcT3GY6J1JAtgvMwUCazi21gIbDAAKCRCY6J1JAtgvMy6ZAQDlXzio
  wVuWjokCbSO1XNjPYk1btoyxdnpfhBmHaDMnDAEA4e0073dthkUX0zJI5pNkZTSZ
  y52vXCVzqV7UHg0RNww=
  =Td+o
  -----END PGP PUBLIC KEY BLOCK-----
  END
  rm /etc/apt/trusted.gpg.d/*
  mkdir /srv/more
  : >/srv/more/Packages
  printf '# deb [trusted=yes] file:/srv/off ./ # for later\n' >/etc/apt/sources.list.d/off.list
paths: [/etc/apt/sources.list*, /etc/apt/keyrings]
probe: |
  grep -ao 'Drover test key .' /etc/apt/trusted.gpg /etc/apt/trusted.gpg.d/*.gpg 2>/dev/null
  grep -h -A4 '^Name: dr/' /var/cache/debconf/config.dat /var/cache/debconf/passwords.dat
tasks:
  - apt_repository: {repo: "deb [trusted=yes]  file:///srv/more ./"}
  - apt_repository: {repo: "deb [trusted=yes] file:/srv/off ./", update_cache: false}
    compare: {runs: [first]}
  - apt_repository: {repo: "deb-src file:/srv/off ./", filename: own, mode: "0640", update_cache: false}
    compare: {runs: [first]}
  - apt_repository: {repo: "deb [trusted=yes] file:/srv/off ./", state: absent, update_cache: false}
  - apt_repository: {repo: "deb file:/srv/nowhere ./", update_cache_retries: 1, update_cache_retry_max_delay: 0}
    compare: {fails: true}
  - apt_repository: {repo: nonsense}
    compare: {fails: true, only: [msg]}

  - deb822_repository:
      name: My_Repo 1.x
      types: [deb, deb-src]
      uris: file:/srv/more
      suites: [stable, testing]
      components: main
      signed_by: "{{ key }}"
      enabled: false
      check_valid_until: true
      date_max_future: 0
      inrelease_path: here
  - deb822_repository: {name: fetched, uris: file:/srv/more, suites: ./, signed_by: "file:///root/b.asc", mode: "0600"}
    compare: {runs: [first, second]}
  - deb822_repository: {name: fetched, state: absent}
  - deb822_repository: {name: bad, types: rpm}
    compare: {fails: true}

  - apt_key: {data: "{{ key }}"}
    compare: {suite: bookworm} # Later releases have no apt-key.
  - apt_key: {id: "0x98E89D4902D82F33", file: /root/b.asc, keyring: /etc/apt/trusted.gpg.d/b.gpg}
    compare: {suite: bookworm, runs: [first, second]}
  - apt_key: {id: 99CD7D6132FD580F28D01EC4EE756E0455E3D45B, state: absent}
    compare: {suite: bookworm}
  - apt_key: {id: nonsense}
    compare: {suite: bookworm, fails: true, only: [msg]}

  - debconf: {name: dr, question: dr/flag, vtype: boolean, value: true}
  - debconf: {name: dr, question: dr/many, vtype: multiselect, value: [b, a], unseen: true}
    compare: {runs: [first, second]}
  - debconf: {name: dr, question: dr/secret, vtype: password, value: hidden}
    compare: {runs: [first, second], ignore: [current.dr/secret]} # Ansible returns the password.
  - debconf: {name: debconf}
    compare: {runs: [first]}
  - debconf: {name: dr, question: dr/flag}
    compare: {fails: true, only: [msg]}
