package system

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/drover-project/drover/tests/bootroot"
)

// The host gets looks for tasks that it never comes to, and for some that it has no need of.
func TestLooksLeaveASystemAsItIs(t *testing.T) {
	if os.Getenv("DROVER_TEST_LONG") == "" {
		t.Skip("set DROVER_TEST_LONG to run this")
	}
	host := bootroot.Start(t, bootroot.Options{Packages: []string{"cron", "openssh-client", "python3", "tzdata"}})
	const state = "cat /etc/passwd /etc/group /etc/hostname /var/lib/apt/extended_states /var/lib/dpkg/status; " +
		"cat /var/cache/debconf/config.dat; ls /etc/apt/sources.list.d; " +
		"ls -lA --full-time /var/lib/apt/lists /etc/cron.d /etc/localtime; " +
		"systemctl show cron -p MainPID; journalctl -q -t systemd | grep -c Reloading"
	const looks = `grep '"end".*"look":true' /var/lib/drover/audit.jsonl | grep -o '"result":"[a-z-]*"'`
	const anyKey = "AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
	changing := []string{
		"apt: {name: cron, state: absent}",
		"apt: {update_cache: true}",
		"package: {name: tzdata, state: absent}",
		"service: {name: cron, state: restarted}",
		"systemd_service: {daemon_reload: true}",
		"user: {name: never}",
		"group: {name: never}",
		"cron: {name: never, job: 'true', cron_file: never, user: root, backup: true}",
		"hostname: {name: never}",
		"timezone: {name: Pacific/Fiji}",
		"apt_repository: {repo: 'deb file:/never ./'}",
		"debconf: {name: tzdata, question: tzdata/Areas, vtype: select, value: Pacific}",
		"dpkg_selections: {name: cron, selection: hold}",
		"known_hosts: {name: never, path: /etc/cron.d/known, key: 'never ssh-ed25519 " + anyKey + "'}",
	}
	settled := []string{
		"package: {name: cron}", "apt: {name: never, state: absent}", "service: {name: cron, state: started}",
		"user: {name: root}", "group: {name: root}", "getent: {database: passwd, key: root}", "package_facts: {}",
		"service_facts: {}", "debconf: {name: tzdata}", "dpkg_selections: {name: cron, selection: install}",
	}
	host.Play("- {hosts: all, gather_facts: false, tasks: [{" + strings.Join(settled, "}, {") + "}]}")
	before := host.Run(state)
	// The agent takes the first task for a success, and the pause gives the look its time.
	var book strings.Builder
	for _, task := range changing {
		book.WriteString("- hosts: all\n  gather_facts: false\n  tasks:\n  - block: [{stat: {path: /}, failed_when: true}, {" + task + "}]\n" +
			"    rescue: [{pause: {seconds: 1}}]\n")
	}
	book.WriteString("- {hosts: all, gather_facts: false, tasks: [{stat: {path: /}}, {" + strings.Join(settled, "}, {") + "}]}\n")
	host.Network.WriteFile("looks.yml", book.String())
	host.Network.Run("DROVER_LOOK_AHEAD=always drover play --enrolled " + filepath.Join(host.Network.Dir, "looks.yml"))
	if after := host.Run(state); after != before {
		t.Errorf("looks have changed the host:\n%s", cmp.Diff(before, after))
	}
	results := host.Run(looks)
	if strings.Count(results, "put-off") != len(changing) || strings.Count(results, `"ok"`) == 0 {
		t.Errorf("the looks ended so:\n%s", results)
	}
}
