//go:build fleet

package fleet

import (
	"fmt"
	"testing"
	"time"

	"github.com/drover-project/drover/tests/bootroot"
)

func TestInstallBecomeRestart(t *testing.T) {
	t.Parallel()
	h := fromPackage(t)
	matches(t, h.Run("drover-agent --version; systemctl is-enabled drover-agent; cat /usr/share/bash-completion/completions/drover-agent"),
		`^drover-agent version \d`, `^enabled`, `complete .*drover-agent`)
	h.Run("useradd --create-home --groups adm app")
	before := h.Run("systemctl show --property MainPID drover-agent")

	out := h.Play(`
- hosts: all
  gather_facts: false
  tasks:
    - command: id
      become: true
      become_user: app
    - shell: nohup sleep 600 >/dev/null 2>&1 & echo $! >/run/daemon.pid
    - name: a background job that outlives the restart
      shell: until [ -e /run/restarted ]; do sleep 0.1; done; echo job done
      async: 120
      poll: 0
      register: job
    - shell: |
        echo once >>/root/counter
        systemctl restart drover-agent
        sleep 5
        echo after the restart
    - shell: touch /run/restarted; kill -0 $(cat /run/daemon.pid) && echo the daemon lives
    - async_status: {jid: "{{ job.ansible_job_id }}"}
      register: done
      until: done.finished
      retries: 60
      delay: 1
      failed_when: done.finished and done.stdout != 'job done'
`, "--stream")
	matches(t, out, `uid=\d+\(app\).*\(adm\)`, `after the restart`, `the daemon lives`, `unreachable=0 +failed=0`)
	if after := h.Run("systemctl show --property MainPID drover-agent"); after == before {
		t.Errorf("the unit did not restart: %s", after)
	}
	matches(t, h.Run("wc -l </root/counter; cat /var/lib/drover/audit.jsonl"), `\A1$`, `"event":"end".*"module":"command","user":"app","result":"changed"`)
	h.Network.Run("drover issue shop --role ci --users app; DROVER_HOME=shop drover init --from shop.pem; DROVER_HOME=shop drover run --enrolled h1 -u app -m ping")
	fails(t, `only as app, not as root`)(h.Network.Try("DROVER_HOME=shop drover run --enrolled h1 -u app --become -m ping"))
	h.Await(`[ "$(pgrep -fc 'drover-agent [_]_worker')" = 1 ]`)

	h.Run("apt-get remove -y drover-agent; ! systemctl is-active drover-agent || exit 1; apt-get install -y drover-agent")
	h.Network.Run("drover run --enrolled h1 -m ping")
	h.Run("apt-get purge -y drover-agent; ! [ -e /etc/drover/identity ]")
}

func TestUpgrade(t *testing.T) {
	t.Parallel()
	newer := built(t, "newer", `go build -ldflags '-s -w -X github.com/drover-project/drover/internal/version.stamp=9.9.9' -o "$out" ./agent/cmd/drover-agent`)
	deaf := built(t, "deaf", `go build -o "$out" ./tests/trust/testdata/deaf`)
	h := fromPackage(t)
	controller := h.Network

	fails(t, `rolled back to \S+, because no controller confirmed it within 2s`)(controller.Try("drover hosts upgrade --confirm-within 2s --timeout 5 --from " + deaf))
	matches(t, controller.Run("drover hosts; drover run --enrolled h1 -m ping"), `last upgrade was rolled back`, `pong`)
	h.Run("dpkg --verify drover-agent | (! grep /usr/bin)")

	t.Log("a power cut in mid-trial")
	trial := controller.Command("drover", "hosts", "upgrade", "--confirm-within", "10m", "--from", deaf)
	if err := trial.Start(); err != nil {
		t.Fatal(err)
	}
	h.Await("pgrep -f '[-]-on-trial'")
	h.PowerOff()
	_ = trial.Process.Kill()
	_ = trial.Wait()
	h.PowerOn()
	matches(t, controller.Run("drover hosts upgrade --from "+newer), `h1: upgraded from \S+ to 9\.9\.9`)
	matches(t, h.Run("systemctl restart drover-agent; drover-agent --version; ls -A /usr/bin | grep -c drover"), `9\.9\.9\n1$`)

	t.Log("a task that replaces the agent's own package")
	matches(t, h.Play(`
- hosts: all
  gather_facts: false
  tasks:
    - shell: apt-get install -y --reinstall drover-agent && sleep 1 && echo reinstalled
    - ping:
`, "--stream"), `reinstalled`, `ok=2 .*failed=0`)
	matches(t, controller.Run("drover hosts"), `^h1 +\S+ +ok +0\.`)
}

func TestRenewAndRevoke(t *testing.T) {
	t.Parallel()
	h := fromPackage(t)
	controller := h.Network
	controller.Run("drover issue alice --role operator; DROVER_HOME=alice drover init --from alice.pem")
	ended := make(chan error, 1)
	var out string
	go func() {
		var err error
		out, err = controller.Try(`DROVER_HOME=alice drover run --enrolled h1 -m shell -a 'echo $$ >/run/task.pid; exec sleep 600'`)
		ended <- err
	}()
	h.Await("[ -s /run/task.pid ]")

	state := "systemctl show --property MainPID drover-agent; kill -0 $(cat /run/task.pid)"
	before, key := h.Run(state), h.Run("cat /etc/drover/identity/key.pem")
	matches(t, controller.Run("drover hosts renew --valid 700d; drover hosts"), `in 700 days`)
	if h.Run(state) != before || h.Run("cat /etc/drover/identity/key.pem") == key {
		t.Error("renewal must change the key, and not the process")
	}

	controller.Run("drover revoke alice")
	err := <-ended
	fails(t, `revoked`)(out, err)
	h.Await("! kill -0 $(cat /run/task.pid)")
	h.Run("systemctl restart drover-agent")
	fails(t, `operator/alice .* is revoked`)(controller.Try("DROVER_HOME=alice drover run --enrolled h1 -m ping"))
}

func TestReboot(t *testing.T) {
	t.Parallel()
	h := bootroot.Start(t, bootroot.Options{})
	const playbook = `
- hosts: all
  gather_facts: false
  tasks:
    - command: touch /run/before
    - reboot: {%s}
      register: result
    - assert: {that: [result.rebooted, result.changed, result.elapsed >= 2]}
    - command: test ! -e /run/before
`
	for _, keepBootID := range []bool{false, true} {
		h.OnReboot(bootroot.Reboot{Delay: 2 * time.Second, KeepBootID: keepBootID})
		h.Play(fmt.Sprintf(playbook, "reboot_timeout: 120"))
	}
	fails(t, `no such unit|not found`, `failed=1`)(h.TryPlay(fmt.Sprintf(playbook, "reboot_command: systemctl start nothing.target")))
	fails(t, `Timed out waiting for last boot time check \(timeout=2\): the host has not booted again`)(
		h.TryPlay(fmt.Sprintf(playbook, "reboot_command: 'true', reboot_timeout: 2")))

	h.OnReboot(bootroot.Reboot{Never: true})
	fails(t, `Timed out waiting for last boot time check \(timeout=5\)`, `failed=1`)(h.TryPlay(fmt.Sprintf(playbook, "reboot_timeout: 5")))
}

func TestUnitSaysWhyItCannotStart(t *testing.T) {
	t.Parallel()
	h := fromPackage(t)
	for _, c := range []struct{ spoil, mend, want string }{
		{"echo 'lisen: :1' >>/etc/drover/agent.yml", "sed -i /^lisen/d /etc/drover/agent.yml", `agent.yml: line [0-9]*: unknown setting "lisen"`},
		{"chmod 644 /etc/drover/identity/key.pem", "chmod 600 /etc/drover/identity/key.pem", `key.pem is open to other users`},
		{
			"systemctl stop drover-agent; systemd-run --unit squatter --socket-property ListenStream=7411 sleep infinity",
			"systemctl stop squatter.socket", `:7411 is already in use`,
		},
	} {
		h.Run(c.spoil)
		fails(t)(h.Try("systemctl restart drover-agent"))
		h.Await("journalctl --unit drover-agent | grep '" + c.want + "'")
		h.Run(c.mend)
	}
	h.Await("systemctl is-active drover-agent") // By itself.
	fails(t)(h.Try("echo 'policy: []' >>/etc/drover/agent.yml; systemctl reload drover-agent"))
	h.Network.Run("drover run --enrolled h1 -m ping")
}
