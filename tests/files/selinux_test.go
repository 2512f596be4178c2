//go:build linux

package files

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/internal/testkit"
)

// pretendSELinux shows the agents an enabled SELinux and a policy, in a mount namespace of their own.
// The kernel then stores labels like any other attribute, and neither gives nor enforces one.
const pretendSELinux = `set -e
mount -t tmpfs none /sys/fs
mkdir /sys/fs/selinux
touch /sys/fs/selinux/enforce
mount -t overlay -o "lowerdir=$PWD/etc:/etc" none /etc
exec "$@"`

func TestNewFilesTakeThePolicysLabel(t *testing.T) {
	testkit.NeedRoot(t)
	l := &lab{t: t, dir: t.TempDir(), env: testkit.Environ(t)}
	l.write("probe", "")
	testkit.Need(t, safefile.SetLabel(l.path("probe"), "u:r:probe_t:s0") == nil, "a kernel that stores any SELinux label")
	testkit.Need(t, exec.Command("unshare", "--mount", "true").Run() == nil, "mount namespaces")
	l.write("etc/selinux/config", "SELINUXTYPE=own\n")
	l.write("etc/selinux/own/contexts/files/file_contexts",
		"/.* u:r:default_t:s0\n.*/site(/.*)? u:r:site_t:s0\n.*/\\.ssh(/.*)? u:r:ssh_home_t:s0\n.*/scratch <<none>>\n")
	for _, name := range []string{"site/old", "by-hand/old", "home/.ssh/authorized_keys"} {
		l.write(name, "")
		must(t, safefile.SetLabel(l.path(name), "u:r:old_t:s0"))
	}
	must(t, safefile.SetLabel(l.path("by-hand"), "u:r:old_t:s0"))
	play := l.play([]string{
		`{copy: {content: x, dest: "{{ d }}/{{ item }}"}, loop: [site/new, site/old, scratch]}`,
		`copy: {content: x, dest: "{{ d }}/site/typed", setype: given_t}`,
		`lineinfile: {path: "{{ d }}/site/deep/lines", line: x, create: true}`,
		`file: {path: "{{ d }}/site/touched", state: touch}`,
		`file: {path: "{{ d }}/by-hand/folder", state: directory}`,
		`file: {path: "{{ d }}/by-hand/old", setype: _default}`,
		`command: tar -C {{ d }} -cf {{ d }}/a.tar etc/selinux/config`,
		`unarchive: {src: "{{ d }}/a.tar", dest: "{{ d }}/site"}`,
		`authorized_key: {user: root, key: ssh-ed25519 AAAAkey, path: "{{ d }}/new/.ssh/keys", manage_dir: false}`,
		`authorized_key: {user: root, key: ssh-ed25519 AAAAkey, path: "{{ d }}/home/.ssh/authorized_keys"}`,
	}, "-i", "a,")
	must(t, os.MkdirAll(l.path("new/.ssh"), 0o700))
	must(t, safefile.SetLabel(l.path("home/.ssh"), "u:r:old_t:s0"))
	argv := []string{"--mount", "sh", "-c", pretendSELinux, "sh", play.Path, "lab", "--hosts", "a", "--"}
	run := exec.Command("unshare", append(argv, play.Args...)...)
	run.Dir, run.Env = l.dir, l.env
	if output, err := run.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for name, want := range map[string]string{
		"site/new": "site_t", "site/old": "old_t", "scratch": "", "site/typed": "given_t", "site/touched": "site_t",
		"site/deep": "site_t", "site/deep/lines": "site_t", "site/etc": "site_t", "site/etc/selinux/config": "site_t",
		"by-hand/folder": "", "by-hand/old": "default_t",
		"new/.ssh/keys": "ssh_home_t", "home/.ssh": "ssh_home_t", "home/.ssh/authorized_keys": "ssh_home_t",
	} {
		label, _ := safefile.Attribute(l.path(name), safefile.LabelAttribute)
		if got := strings.TrimSuffix(strings.TrimPrefix(string(label), "u:r:"), ":s0"); got != want {
			t.Errorf("%s has the type %q, want %q", name, got, want)
		}
	}
}
