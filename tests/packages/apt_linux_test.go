package packages

import (
	"os"
	"strings"
	"testing"

	"github.com/drover-project/drover/tests/bootroot"
)

const buildPackages = `
build() {
	mkdir -p /tmp/$1/DEBIAN
	printf "Package: $1\nVersion: 1\nArchitecture: all\nMaintainer: Drover\nDescription: a test\n" >/tmp/$1/DEBIAN/control
	printf "#!/bin/sh\ntouch /run/$1-started\n$2\n" >/tmp/$1/DEBIAN/postinst
	chmod 755 /tmp/$1/DEBIAN/postinst
	dpkg-deb -Znone --build /tmp/$1 /srv/apt/$1.deb
}
build slow 'sleep 3'
build blocker 'until [ -e /run/release ]; do sleep 0.1; done'
build quick true
build failing false
mkdir -p /tmp/unused/DEBIAN /tmp/unused/etc
echo setting >/tmp/unused/etc/unused.conf
echo /etc/unused.conf >/tmp/unused/DEBIAN/conffiles
build unused true
`

func TestApt(t *testing.T) {
	host := bootroot.Start(t, bootroot.Options{})
	host.Run(buildPackages)
	host.Publish()
	play := func(task string) string { return "- hosts: all\n  gather_facts: false\n  tasks:\n    - " + task + "\n" }
	mustFail := func(task, want string) {
		t.Helper()
		if out, err := host.TryPlay(play(task)); err == nil || !strings.Contains(out, want) {
			t.Errorf("%s did not fail with %q:\n%s", task, want, out)
		}
	}

	// A cancel lets dpkg finish, puts the host's own policy back, and starts no further item.
	host.WriteFile("/usr/sbin/policy-rc.d", []byte("#!/bin/sh\n# own\n"), 0o755)
	host.Network.WriteFile("slow.yml", play(`{apt: {name: "{{ item }}", policy_rc_d: 101}, loop: [slow, quick]}`))
	run := host.Network.Command("drover", "play", "--enrolled", "slow.yml")
	if err := run.Start(); err != nil {
		t.Fatal(err)
	}
	host.Await("test -e /run/slow-started")
	if err := run.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if run.Wait() == nil {
		t.Error("the cancelled run succeeded")
	}
	host.Await("grep -q own /usr/sbin/policy-rc.d")
	if got := host.Run("dpkg-query --show --showformat '${Status}' slow; dpkg --audit"); got != "install ok installed" {
		t.Errorf("after the cancel: %s", got)
	}

	// Another dpkg is waited for, up to the limit.
	host.Run("systemd-run --quiet dpkg --install /srv/apt/blocker.deb")
	host.Await("test -e /run/blocker-started")
	mustFail("apt: {name: failing, lock_timeout: 0}", "raise lock_timeout")
	host.Play(play("command: touch /run/release") + "    - apt: {name: quick}\n")

	// With nothing to change, no tool is started.
	if out := host.Play(play("{package: {name: [slow, quick], cache_valid_time: 3600}, environment: {PATH: /nowhere}}")); !strings.Contains(out, "changed=0") {
		t.Error(out)
	}

	// Only a task that removes by name, or does nothing but autoremove, purges.
	host.Play(play("apt: {name: unused}") + "    - command: apt-mark auto unused\n")
	for _, step := range [][2]string{
		{"update_cache: true, autoremove: true, purge: true", "installed"},
		{"clean: true, autoremove: true, purge: true", "installed"},
		{"autoclean: true, autoremove: true, purge: true", "installed"},
		{"upgrade: dist, autoremove: true, purge: true", "config-files"},
		{"name: unused, state: absent, purge: true", ""},
	} {
		host.Play(play("apt: {" + step[0] + "}"))
		if got := host.Run("dpkg-query --show --showformat '${db:Status-Status}' unused 2>/dev/null || true"); got != step[1] {
			t.Errorf("after %s the unused package is %q, want %q", step[0], got, step[1])
		}
	}

	// A package that is left half configured does not count as installed.
	for range 2 {
		mustFail("apt: {name: failing}", "dpkg returned an error")
	}
	mustFail("package: {name: quick, enablerepo: x}", "Unsupported parameters for (apt) module: enablerepo")
	mustFail("apt: {name: --reinstall}", "No package matching")
}
