package login

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/tests/bootroot"
	"github.com/drover-project/drover/tests/proc"
)

var record = flag.Bool("record", false, "run Ansible over sshd and sudo, and write its answers to testdata/want.txt")

func boot(t *testing.T) *bootroot.Host {
	t.Helper()
	h := bootroot.NewNetwork(t).Boot("h1", bootroot.Options{Packages: []string{
		"dbus-user-session", "libnss-systemd", "libpam-systemd", "openssh-server", "python3", "sudo",
	}})
	h.Copy("testdata/setup.sh", "/root/setup.sh")
	h.Run("sh /root/setup.sh")
	return h
}

func play(t *testing.T) string {
	t.Helper()
	return filepath.Join(testkit.Root(t), "tests/login/testdata/play.yml")
}

func recordAnswers(t *testing.T) {
	t.Helper()
	h := boot(t)
	letAnsibleIn(h)
	want := filepath.Join(filepath.Dir(play(t)), "want.txt")
	h.Network.Run(fmt.Sprintf("ansible-playbook -i %s, %s -e out=%s </dev/null", h.Address, play(t), want))
}

func letAnsibleIn(h *bootroot.Host) {
	key := h.Network.Run("ssh-keygen -q -t ed25519 -N '' -f key; cat key.pub")
	h.WriteFile("/etc/ssh/test-key", []byte(key), 0o644)
	h.Run("echo 'AuthorizedKeysFile /etc/ssh/test-key' >/etc/ssh/sshd_config.d/test.conf; systemctl restart ssh")
	h.Network.WriteFile("ansible.cfg", `[defaults]
interpreter_python = /usr/bin/python3
[ssh_connection]
pipelining = true
control_path_dir = /tmp
ssh_args = -F /dev/null -i key -o ControlMaster=auto -o ControlPersist=30s -o UserKnownHostsFile=known -o StrictHostKeyChecking=no
`)
}

func TestOnABootedHost(t *testing.T) {
	if *record {
		recordAnswers(t)
	}
	h := boot(t)
	h.InstallAgent()
	bundle := h.Network.Run(fmt.Sprintf("drover init >/dev/null; drover issue h1 --address %s --out -", h.Address))
	h.WriteFile("/run/h1.pem", []byte(bundle), 0o644)
	h.Run("su deploy -c 'sudo drover-agent enroll /run/h1.pem'; systemctl restart drover-agent")

	t.Log("tasks get what Ansible's do")
	h.Network.Run(fmt.Sprintf("drover play --enrolled %s -e out=$PWD/got.txt", play(t)))
	want, err := os.ReadFile("testdata/want.txt")
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.Split(strings.TrimSpace(string(want)), "\n"), strings.Split(h.Network.Run("cat got.txt"), "\n")); diff != "" {
		t.Errorf("(-Ansible +Drover):\n%s", diff)
	}

	t.Log("whoever enrolled the host is its default user, and the run says so first")
	out := h.Play("- {hosts: all, gather_facts: false, tasks: [{shell: test $(id -un) = deploy}]}")
	if before, _, _ := strings.Cut(out, "TASK ["); !strings.Contains(before, "as deploy") {
		t.Errorf("the user is not named before the first task:\n%s", out)
	}

	t.Log("a session neither hides a task from its timeout, nor keeps its user from being deleted")
	h.Play(`
- hosts: all
  gather_facts: false
  tasks:
    - {shell: setsid sleep 4321 & sleep 4321, remote_user: brief, timeout: 2, ignore_errors: true}
    - {shell: "! pgrep -x sleep && pgrep -u brief systemd", become: true}
    - {user: {name: brief, state: absent}, become: true}
`)

	t.Log("with the disk full, an operator frees space, and the audit log misses nothing")
	h.Run(`mount -t tmpfs -o size=4m tmpfs /var/lib/drover; mkdir -m 1777 /var/lib/drover/tmp; mount --bind /var/lib/drover/tmp /tmp
		systemctl restart drover-agent; cat /dev/zero >/tmp/junk || true`)
	h.Network.WriteFile("free.sh", "#!/bin/sh\nrm /tmp/junk\n")
	contains(t, h.Network.Run("drover hosts"), "degraded", "is full")
	proc.Start(t, h.Network.Command("drover", "serve")).Await("serving")
	bootroot.Await(t, "the server to find the host degraded", func() error {
		_, err := h.Network.Try("drover hosts --server 127.0.0.1 | grep 'degraded: .*is full'")
		return err
	})
	refusal, _ := h.Network.Try("drover run --enrolled h1 -B 60 -a true")
	contains(t, refusal, "no space left", "tasks without async still run", "du -xh --max-depth=2 /var/lib/drover`")
	h.Network.Run(`drover issue al --role operator; export DROVER_HOME=al; drover init --from al.pem
		for n in $(seq 12); do drover run all -i h1, -e ansible_host=` + h.Address + ` -m ping; done
		drover run all -i h1, -e ansible_host=` + h.Address + ` --become -m script -a free.sh`)
	contains(t, h.Run("grep -c operator/al /var/lib/drover/audit.jsonl"), "26")
	contains(t, h.Network.Run("drover hosts"), " ok ")

	t.Log("a reboot lasts until logins are allowed")
	h.WriteFile("/etc/systemd/system/slow.service", []byte(slowUnit), 0o644)
	h.Run("systemctl enable --quiet slow")
	for _, user := range []string{"root", "deploy"} {
		h.Play(`
- hosts: all
  gather_facts: false
  become: true
  tasks:
    - reboot: {reboot_command: /bin/systemctl reboot}
    - command: rm /run/mounted
`, "--user", user)
	}

	t.Log("and so does wait_for_connection")
	before := h.Run("cat /proc/sys/kernel/random/boot_id")
	_, _ = h.Try("systemctl reboot") // The reboot may end the command.
	h.Await("! grep -q " + before + " /proc/sys/kernel/random/boot_id")
	h.Play("- {hosts: all, gather_facts: false, tasks: [wait_for_connection: {}, command: rm /run/mounted]}", "--user", "root")
}

// slowUnit stands for a remote mount.
const slowUnit = `[Unit]
Before=systemd-user-sessions.service
[Service]
Type=oneshot
ExecStart=/bin/sh -c 'sleep 4; touch /run/mounted'
[Install]
WantedBy=multi-user.target
`

func contains(t *testing.T, out string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(out, want) {
			t.Errorf("no %q in:\n%s", want, out)
		}
	}
}
