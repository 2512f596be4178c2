//go:build fleet

package fleet

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/tests/bootroot"
)

func TestReleaseFiles(t *testing.T) {
	t.Parallel()
	testkit.NeedProgram(t, "rpm")
	n := bootroot.NewNetwork(t)
	matches(t, n.Run("cd "+dist(t)+"; sha256sum --check SHA256SUMS; ls | wc -l"), `(.*: OK\n){5}6$`)
	matches(t, n.Run("rpm --query --list --configfiles --package "+released(t, "drover-agent-*.rpm")), `^/etc/drover/agent.yml$`)
	matches(t, n.Run("rpm --query --list --scripts --package "+released(t, "drover-agent-*.rpm")),
		`^/usr/bin/drover-agent$`, `^/usr/lib/systemd/system/drover-agent.service$`, `systemctl enable`)
}

func TestInstallScript(t *testing.T) {
	t.Parallel()
	h := bootroot.NewNetwork(t).Boot("h1", bootroot.Options{})
	tarball := released(t, "*.tar.gz")
	h.Copy(tarball, "/srv/drover.tar.gz")
	h.Copy(filepath.Join(dist(t), "SHA256SUMS"), "/srv/SHA256SUMS")

	t.Log("the cloud-init example's own files and commands, with a curl that copies")
	text, err := os.ReadFile(filepath.Join(testkit.Root(t), "examples/cloud-init.yml"))
	if err != nil {
		t.Fatal(err)
	}
	filled := strings.NewReplacer(
		"TARBALL_URL", "/srv/drover.tar.gz", "TARBALL_SHA256", h.Run("sha256sum </srv/drover.tar.gz | cut -c-64"),
		"BUNDLE_BASE64", h.Network.Run("drover init >/dev/null; drover issue h1 --valid 1d --out - | base64 -w0"),
	).Replace(string(text))
	var userData struct {
		Files    []struct{ Path, Content string } `yaml:"write_files"`
		Commands []string                         `yaml:"runcmd"`
	}
	if err := yaml.Unmarshal([]byte(filled), &userData); err != nil {
		t.Fatal(err)
	}
	bundle, err := base64.StdEncoding.DecodeString(userData.Files[0].Content)
	if err != nil {
		t.Fatal(err)
	}
	h.WriteFile(userData.Files[0].Path, bundle, 0o600)
	h.WriteFile("/usr/local/bin/curl", []byte("#!/bin/sh\nshift $(($# - 2)); cp \"$2\" \"$1\"\n"), 0o755)
	h.Run(strings.Join(userData.Commands, "\n"))
	matches(t, h.Network.Run(fmt.Sprintf(`drover hosts add h1 %s
		serial=$(drover hosts h1 --json | sed -n 's/.*"certificate_serial": "\(.*\)".*/\1/p')
		drover hosts renew h1; drover revoke --serial "$serial"; drover run --enrolled h1 -m ping`, h.Address)), `on 1 of 1 host`, `pong`)

	t.Log("a second run changes nothing, and a damaged tarball is refused")
	h.Copy(filepath.Join(testkit.Root(t), "scripts/install-agent.sh"), "/srv/install-agent.sh")
	h.Run("echo 'log_level: warn' >>/etc/drover/agent.yml")
	state := "systemctl show --property MainPID drover-agent; cat /etc/drover/agent.yml /etc/drover/identity/*"
	before := h.Run(state)
	matches(t, h.Run("/srv/install-agent.sh /srv/drover.tar.gz"), `^Unchanged`)
	fails(t, `checksum`)(h.Try("echo >>/srv/drover.tar.gz; /srv/install-agent.sh /srv/drover.tar.gz"))
	if h.Run(state) != before {
		t.Error("the agent was restarted, or its files changed")
	}
}

const demo = `drover lab --hosts web1,web2,web3 -- drover play %s/demo/site.yml -e base="$(mktemp -d)"`

func TestControllerFromPackageRunsTheDemo(t *testing.T) {
	t.Parallel()
	h := bootroot.NewNetwork(t).Boot("laptop", bootroot.Options{})
	h.Publish(released(t, "drover_*.deb"))
	h.Run("apt-get install -y drover; useradd --create-home someone; ! command -v drover-agent python3")
	matches(t, h.Run(fmt.Sprintf("su - someone -c 'drover --version; "+demo+"'", "/usr/share/drover/examples")), `^drover version \d`, `web3 +: ok=\d+ .*failed=0`)
}

func TestMakeInstall(t *testing.T) {
	t.Parallel()
	dir := built(t, "staged", `make -s install DESTDIR="$out" PREFIX=/usr`)
	matches(t, bootroot.NewNetwork(t).Run("cd "+dir+"/usr; bin/drover --version; bin/drover-agent --version; find share -type f"),
		`^drover version \d`, `^drover-agent version \d`, `completions/drover$`, `_drover-agent$`)
}

// The module is fetched by git from a copy of the checkout, and its dependencies from the module cache.
func TestGoInstallRunsTheDemo(t *testing.T) {
	t.Parallel()
	testkit.NeedProgram(t, "git")
	dir := built(t, "go-install", `
		mkdir -p "$out/repo"
		git ls-files --cached --others --exclude-standard -z | tar --null --ignore-failed-read -T - -c | tar -x -C "$out/repo"
		go mod download
		proxy=file://$(go env GOMODCACHE)/cache/download,$(go env GOPROXY)
		cd "$out/repo"
		export GIT_CONFIG_GLOBAL="$out/gitconfig"
		git config --global user.name test; git config --global user.email test@example.com
		git config --global protocol.file.allow always
		git config --global "url.file://$out/repo.insteadOf" https://github.com/drover-project/drover
		git init -q; git add -A; git commit -qm copy; git tag v0.0.1
		cd "$out"
		GOFLAGS='-trimpath -modcacherw' GOMODCACHE="$out/modules" GOBIN="$out/bin" GOPROXY="$proxy" GOSUMDB=off \
			GOPRIVATE=github.com/drover-project GIT_ALLOW_PROTOCOL=file \
			go install github.com/drover-project/drover/controller/cmd/drover@v0.0.1`)
	out := bootroot.NewNetwork(t).Run(fmt.Sprintf("PATH=%s/bin:/usr/bin:/bin; export TMPDIR=$PWD; drover --version; "+demo, dir, dir+"/repo/examples"))
	matches(t, out, `^drover version v0\.0\.1`, `web3 +: ok=\d+ .*failed=0`)
}
