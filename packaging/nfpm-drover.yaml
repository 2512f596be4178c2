# scripts/dist.sh runs nfpm on this file, in a folder laid out as the tarball is.
name: drover
arch: ${ARCH}
version: ${VERSION}
section: admin
maintainer: The Drover project
homepage: https://github.com/drover-project/drover
description: |-
  Runs Ansible playbooks through agents, with no SSH
  This is the controller. The hosts that it manages need drover-agent.
umask: 0o022
contents:
  - {src: drover, dst: /usr/bin/drover}
  - {src: drover-server.service, dst: /lib/systemd/system/drover-server.service, packager: deb}
  - {src: drover-server.service, dst: /usr/lib/systemd/system/drover-server.service, packager: rpm}
  - {src: completions/drover.bash, dst: /usr/share/bash-completion/completions/drover}
  - {src: completions/drover.zsh, dst: /usr/share/zsh/vendor-completions/_drover, packager: deb}
  - {src: completions/drover.zsh, dst: /usr/share/zsh/site-functions/_drover, packager: rpm}
  - {src: completions/drover.fish, dst: /usr/share/fish/vendor_completions.d/drover.fish}
  - {src: docs, dst: /usr/share/doc/drover, type: tree}
  - {src: examples, dst: /usr/share/drover/examples, type: tree}
scripts:
  postinstall: ../hooks/server-postinstall.sh
  preremove: ../hooks/server-preremove.sh
