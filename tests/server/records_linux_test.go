package server

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/tests/proc"
)

func TestARecordSaysWhatWasRunAndHowEachHostDid(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "inventory", "h1\nh2\nlocal ansible_connection=local\n", "none.yml", "- {hosts: nothing, tasks: []}\n", "site.yml", `- hosts: all
  gather_facts: false
  serial: 1
  tags: [web]
  tasks:
    - command: "true"
    - {fail: {}, when: "inventory_hostname == 'h2'"}
`)
	id := r.detach("site.yml -i inventory -l 'h*,local' -t web --skip-tags slow -e word=MARKER")
	proc.Match(t, r.Run(2, "drover jobs watch --output json "+id), `"hosts":\["h1"\].*"later_hosts":\["h2","local"\]`)
	const totals = `1 failed, 1 changed, 1 not reached`
	proc.Match(t, r.Run(0, "drover jobs show "+id), `^playbooks: +site.yml$`, `^inventory: +inventory$`, `^limit: +h\*,local$`, `^tags: +web$`,
		`^skip tags: +slow$`, `^extra vars: +dir=\*+, word=\*+$`, `!MARKER`, `^hosts: +`+totals,
		`^h1 +changed +1 +1 +0 +0 +1 +0 +0$`, `^h2 +failed +1 +1 +0 +1 +0 +0 +0$`, `^local +not reached( +-){7}$`)
	proc.Match(t, r.Run(0, "drover jobs list"), totals+` +play site.yml`)
	if listed, shown := r.Run(0, "drover jobs list --json"), r.Run(0, "drover jobs show --json "+id); listed != shown {
		t.Errorf("listed:\n%sshown:\n%s", listed, shown)
	}
	for filter, listed := range map[string]bool{
		"--host h2 --outcome failed": true, "--outcome failed": true, "--host local --outcome not_reached": true,
		"--host h1 --outcome failed": false, "--host local": false, "--outcome unreachable": false,
	} {
		if strings.Contains(r.Run(0, "drover jobs list "+filter), id) != listed {
			t.Errorf("with %s, the job should be listed: %t", filter, listed)
		}
	}
	none := r.detach("none.yml")
	command := strings.TrimSpace(r.Run(0, "drover run h1 -a 'echo hello' --detach"))
	proc.Match(t, r.Run(0, "drover jobs watch "+none+"; drover jobs show "+none), `^hosts: +none matched`)
	proc.Match(t, r.Run(0, "drover jobs show "+command), `^arguments: +echo hello$`)
}

func TestARulesHostsLimitWhatItsViewersSee(t *testing.T) {
	t.Parallel()
	const rule = "rules: [{name: ops, certificate: client/*, actions: [view], jobs: ['*'], hosts: [%s]}]\n"
	s := newSite(t, fmt.Sprintf(rule, "h1*"), "inventory", "h1\nh2\nh1b ansible_host=h2\n", "hold.yml", head+hold+count+"    - command: echo after\n",
		"site.yml", head+`    - command: echo {{ 'shown' if inventory_hostname == 'h1' else 'PRIVATE' }}-line
    - {command: echo PRIVATE-delegated, delegate_to: h2, when: "inventory_hostname == 'h1'"}
    - fetch: {src: "{{ dir }}/site.yml", dest: got}
    - {fail: {msg: PRIVATE-failure}, when: "inventory_hostname != 'h1'"}
`)
	viewer := s.as("client", "viewer")
	id := s.detach("site.yml -i inventory -l h1,h2,h1b -v")
	proc.Match(t, s.Run(2, "drover jobs watch "+id), `\[h1b\] PRIVATE-line`, `PRIVATE-delegated`)
	other := strings.TrimSpace(s.Run(0, "drover run h2 -m ping --detach"))
	s.Run(0, "drover jobs watch "+other)

	proc.Match(t, viewer.Run(2, "drover jobs watch -v "+id), `shown-line`, `^h1 +: ok=3`, `!PRIVATE`, `!\bh2\b`, `!h1b`)
	proc.Match(t, viewer.Run(2, "drover jobs watch --output json "+id), `!PRIVATE`, `!"h2"`)
	proc.Match(t, viewer.Run(0, "drover jobs show "+id+"; drover jobs list; drover jobs list --json"), `1 changed, others hidden`, `!\bh2\b`, `!`+other)
	proc.Match(t, viewer.Run(0, "drover jobs list --host h2; drover jobs list --outcome failed"), `!`+id)
	proc.Match(t, viewer.Run(0, "drover jobs list -n 1"), id)
	proc.Match(t, viewer.Run(1, "drover jobs show "+other), `no job`)
	proc.Match(t, viewer.Run(1, "drover jobs show --files files "+id), `other hosts than theirs`)

	v, page := newVisitor(), s.url+"/jobs/"+id
	v.spend(viewer.Run(0, "drover web"), "")
	proc.Match(t, v.get(page+"/search?q=-line"), `shown-line`, `!PRIVATE`)
	proc.Match(t, v.get(page+"/feed"), `"h1"`, `"done":true`, `!PRIVATE`, `!"h2"`)
	proc.Match(t, v.get(page+"/text?task=1&host=h2")+v.get(page+"/cell?task=2&host=h1")+v.get(s.url+"/jobs"), `!PRIVATE`, `!`+other)

	// A reload narrows a watch that is open.
	s.reload(fmt.Sprintf(rule, "h1, h2"))
	held := s.detach("hold.yml --stream")
	s.holding(held)
	watch := viewer.Start("drover jobs watch " + held)
	watch.Await(`^\[h2\] holding`)
	s.reload(fmt.Sprintf(rule, "h1"))
	s.Write("go", "")
	proc.Match(t, watch.Exits(0), `\[h1\] after`, `!\[h2\] after`)
}

func TestAJobThatOnlyWaitedForHostsIsQueuedAgain(t *testing.T) {
	t.Parallel()
	for signal, exit := range map[syscall.Signal]int{syscall.SIGKILL: -1, syscall.SIGTERM: 0} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, "shutdown_grace: 100ms\n", "hold.yml", head+hold, "count.yml", head+count)
			r.holding(r.detach("hold.yml --stream -l h1"))
			client := r.Start(play + "count.yml -l h1")
			client.Await(`waiting: job`)
			proc.Match(t, r.Run(0, "drover jobs list"), `running \(waiting for hosts\)`)
			r.server.Signal(signal)
			r.server.Exits(exit)
			r.start()
			proc.Match(t, client.Exits(0), `queued again`)
			proc.Match(t, r.Read("count"), `\Ah1\n\z`)
		})
	}
}

func TestAJobThatWaitedOnADeadReplicaRunsOnAnother(t *testing.T) {
	c := newCluster(t, "lease: 6s\n", "hold.yml", head+hold, "count.yml", head+count)
	dead := c.replica()
	dead.holding(dead.detach("hold.yml --stream -l h1"))
	id := dead.detach("count.yml -l h1")
	dead.Start("drover jobs watch " + id).Await(`waiting: job`)
	dead.server.Signal(syscall.SIGKILL)
	proc.Match(t, c.replica().Run(0, "drover jobs watch "+id), `queued again`)
	proc.Match(t, c.Read("count"), `\Ah1\n\z`)
}

func TestAClientLearnsThatTheServersDiskIsFull(t *testing.T) {
	t.Parallel()
	testkit.NeedRoot(t)
	r := newRig(t, "", "site.yml", head+hold+"    - command: seq 1000\n"+count)
	r.server.Signal(syscall.SIGTERM)
	r.server.Exits(0)
	cmd := r.Command("mount -t tmpfs -o size=8m,mode=700 tmpfs $DROVER_HOME/server && exec drover serve --listen 127.0.0.1:0")
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	r.server = proc.Start(t, cmd)
	r.relay.Retarget(r.server.Await(`serving\t\{"address": "(\S+)"`))
	filler := fmt.Sprintf("/proc/%d/root%s/server/filler", r.server.Process.Pid, r.home)

	id := r.detach("site.yml --stream -l h1")
	watch := r.holding(id)
	r.Run(1, "cat /dev/zero > "+filler)
	r.Write("go", "")
	const cause = `disk of the server's database is full`
	proc.Match(t, watch.Exits(1), cause)
	proc.Match(t, r.Run(0, "drover jobs list"), id+` +failed`)
	proc.Match(t, r.Run(1, "drover run h1 -m ping"), cause)

	r.Run(0, "rm "+filler)
	r.Run(0, play+"site.yml -l h1") // It needs the host that the first held.
	proc.Match(t, r.Run(1, "drover jobs watch "+id), cause)
}
