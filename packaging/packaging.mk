PREFIX    ?= /usr/local
DIST      ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

.PHONY: dist install test-fleet test-debian13

dist: build $(TOOLS)/nfpm.stamp
	VERSION='$(VERSION)' LDFLAGS='$(LDFLAGS)' NFPM='$(TOOLS)/nfpm' scripts/dist.sh '$(DIST)' $(PLATFORMS)

# Under sudo, Go is often not on PATH: then this installs what `make build` has left.
install: $(if $(shell command -v go),build)
	install -d '$(DESTDIR)$(PREFIX)/bin' '$(DESTDIR)$(PREFIX)/share/bash-completion/completions' \
		'$(DESTDIR)$(PREFIX)/share/zsh/site-functions' '$(DESTDIR)$(PREFIX)/share/fish/vendor_completions.d'
	install -m 755 bin/drover bin/drover-agent '$(DESTDIR)$(PREFIX)/bin'
	set -e; umask 022; for p in drover drover-agent; do \
		bin/$$p completion bash >'$(DESTDIR)$(PREFIX)/share/bash-completion/completions/'$$p; \
		bin/$$p completion zsh >'$(DESTDIR)$(PREFIX)/share/zsh/site-functions/_'$$p; \
		bin/$$p completion fish >'$(DESTDIR)$(PREFIX)/share/fish/vendor_completions.d/'$$p.fish; \
	done

# Needs root, debootstrap, git, an SSH client and ansible-playbook.
test-fleet: build $(TOOLS)/nfpm.stamp
	DROVER_TEST_EXTRAS=1 go test -count=1 -timeout 15m -parallel 6 -tags fleet ./tests/fleet

test-debian13: build
	DROVER_TEST_EXTRAS=1 DROVER_TEST_DEBIAN=trixie go test -count=1 -timeout 30m ./tests/packages ./tests/differential
