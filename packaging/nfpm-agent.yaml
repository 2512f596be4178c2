# scripts/dist.sh runs nfpm on this file, in a folder laid out as the tarball is.
name: drover-agent
arch: ${ARCH}
version: ${VERSION}
section: admin
maintainer: The Drover project
homepage: https://github.com/drover-project/drover
description: |-
  Drover's agent, which runs Ansible tasks on this host with no SSH
  Controllers reach it over mutual TLS. It needs no Python.
umask: 0o022
contents:
  - {src: drover-agent, dst: /usr/bin/drover-agent}
  - {src: drover-agent.service, dst: /lib/systemd/system/drover-agent.service, packager: deb}
  - {src: drover-agent.service, dst: /usr/lib/systemd/system/drover-agent.service, packager: rpm}
  - {src: agent.yml, dst: /etc/drover/agent.yml, type: config|noreplace}
  - {dst: /usr/lib/drover/plugins, type: dir}
  - {src: completions/drover-agent.bash, dst: /usr/share/bash-completion/completions/drover-agent}
  - {src: completions/drover-agent.zsh, dst: /usr/share/zsh/vendor-completions/_drover-agent, packager: deb}
  - {src: completions/drover-agent.zsh, dst: /usr/share/zsh/site-functions/_drover-agent, packager: rpm}
  - {src: completions/drover-agent.fish, dst: /usr/share/fish/vendor_completions.d/drover-agent.fish}
  - {src: docs/install.md, dst: /usr/share/doc/drover-agent/install.md}
  - {src: docs/security.md, dst: /usr/share/doc/drover-agent/security.md}
scripts:
  postinstall: ../hooks/postinstall.sh
  preremove: ../hooks/preremove.sh
  postremove: ../hooks/postremove.sh
