//go:build fleet

package fleet

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/tests/bootroot"
)

// TestDocs types what install.md and security.md say to, for two hosts: web1, which
// is enrolled by hand, and db1, which stock Ansible moves over SSH.
func TestDocs(t *testing.T) {
	t.Parallel()
	testkit.NeedProgram(t, "ansible-playbook")
	testkit.NeedProgram(t, "scp")
	n := bootroot.NewNetwork(t)
	withSSH := bootroot.Options{Packages: []string{"openssh-server", "python3", "sudo"}}
	web1, db1 := n.Boot("web1", withSSH), n.Boot("db1", withSSH)
	letSSHIn(n, web1, db1)
	n.WriteFile("inventory", fmt.Sprintf("[db]\ndb1 ansible_host=%s ansible_user=deploy ansible_python_interpreter=/usr/bin/python3\n", db1.Address))
	n.Run(fmt.Sprintf("cp -R %s/examples .; ln -s %s dist", testkit.Root(t), dist(t)))

	matches(t, follow(t, "install.md", web1), `db1 +: ok=\d+ +changed=[1-9]\d* +unreachable=0 +failed=0`, `^db1 +\S+ +ok`, `web1: renewed`, `web1: already runs`)
	matches(t, onController(n, "ansible-playbook -i inventory examples/move-fleet.yml"), `changed=0 +unreachable=0 +failed=0`)

	for _, h := range []*bootroot.Host{web1, db1} {
		h.Run("systemctl disable --now ssh")
	}
	fails(t, `Connection refused`)(n.Try("bin/ssh deploy@" + db1.Address + " true"))
	matches(t, n.Run("drover run db -i inventory -a id; drover run db -i inventory --become -a id"), `uid=\d+\(deploy\)`, `uid=0\(root\)`)
	matches(t, n.Run("drover run --enrolled db1 -a id"), `uid=\d+\(deploy\)`) // The move recorded who Ansible logged in as.

	matches(t, follow(t, "security.md", web1), `uid=33\(www-data\)`, `on 2 of 2 hosts`, `old CAs are retired`, `"caller":"ci/shop"`)
	fails(t, `policy does not let ci/shop use the plugin shell`)(n.Try("DROVER_HOME=shop drover run --enrolled web1 -u www-data -a id"))
	fails(t, `limited to the hosts web\*`)(n.Try("DROVER_HOME=shop drover run db -i inventory -m ping"))
	n.Run("DROVER_HOME=shop drover run --enrolled web1 -u www-data -m stat -a path=/; drover hosts")
}

// letSSHIn puts ssh and scp on the controller's PATH with a key of the test's own, and none of the user's settings.
func letSSHIn(n *bootroot.Network, hosts ...*bootroot.Host) {
	n.WriteFile("ssh_config", fmt.Sprintf("IdentityFile %s/key\nIdentitiesOnly yes\nIdentityAgent none\nUserKnownHostsFile %[1]s/known_hosts\nStrictHostKeyChecking accept-new\nLogLevel ERROR\n", n.Dir))
	n.WriteFile("ansible.cfg", "[ssh_connection]\npipelining = true\nssh_args = -o ControlMaster=no\n")
	key := n.Run(`mkdir bin; for p in ssh scp sftp; do printf '#!/bin/sh\nexec %s -F %s/ssh_config "$@"\n' "$(command -v $p)" "$PWD" >bin/$p; done
		chmod +x bin/*; ssh-keygen -q -t ed25519 -N '' -f key; cat key.pub`)
	for _, h := range hosts {
		h.Run("useradd --create-home deploy; echo 'deploy ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/deploy")
		h.WriteFile("/root/.ssh/authorized_keys", []byte(key), 0o644)
		h.WriteFile("/home/deploy/.ssh/authorized_keys", []byte(key), 0o644)
	}
}

// onController keeps exported variables from one script to the next, as one terminal would.
func onController(n *bootroot.Network, script string) string {
	return n.Run("PATH=$PWD/bin:$PATH; touch exports; . ./exports\n" + script + "\nexport -p | grep DROVER_ >exports || true")
}

// follow runs a page's shell blocks that say where they belong, and returns all their output.
func follow(t *testing.T, page string, host *bootroot.Host) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testkit.Root(t), "docs", page))
	if err != nil {
		t.Fatal(err)
	}
	var out []string
	for _, block := range regexp.MustCompile("(?s)```sh\n# On the (\\w+).*?\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
		script := strings.ReplaceAll(block[2], "amd64", runtime.GOARCH)
		if block[1] == "controller" {
			out = append(out, onController(host.Network, script))
		} else {
			out = append(out, host.Run("cd\n"+script))
		}
	}
	return strings.Join(out, "\n")
}
