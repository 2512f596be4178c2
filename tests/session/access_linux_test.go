package session

import (
	"syscall"
	"testing"

	"github.com/drover-project/drover/tests/proc"
)

const (
	shell   = "drover shell web1 true"
	cp      = "drover cp agent.yml web1:$PWD/copied"
	forward = "drover forward web1 0:localhost:1"
	task    = "drover run --enrolled web1 -m ping"
)

func TestCertificatesAndPoliciesAllowSessionsOnlyByName(t *testing.T) {
	s := newSite(t)
	limited := s.as(s.Dir, "limited", "--role operator --hosts '*' --users '*'")
	limited.Run(0, task)
	proc.Match(t, limited.Run(255, shell)+limited.Run(1, cp)+limited.Run(1, forward),
		`lacks the action shell`, `lacks the action cp`, `lacks the action forward`)
	s.awaitAudit(`"event":"denied".*operator/limited.*"action":"cp"`)

	copier := s.as(s.Dir, "copier", "--role ci --actions cp")
	copier.Run(0, cp)
	proc.Match(t, copier.Run(255, shell)+copier.Run(4, task), `lacks the action shell`, `lacks the action tasks`)
	other := s.as(s.Dir, "other", "--role ci --actions shell --users somebody")
	proc.Match(t, other.Run(255, shell), `allows shell only as somebody`)
	proc.Match(t, s.Run(2, "drover issue x --role ci --actions shel"), `no action "shel"`)

	s.configureAgent("policy:\n- {roles: [admin], users: ['*'], plugins: ['*']}\n- {roles: [ci], users: ['*'], actions: [cp]}\n")
	s.agent.Signal(syscall.SIGHUP)
	s.agent.Await(`reloaded`)
	s.Run(0, task)
	copier.Run(0, cp)
	proc.Match(t, s.Run(255, shell)+s.Run(1, cp)+s.Run(1, forward), `(?s)policy.*action shell.*policy.*action cp.*policy.*action forward`)
}

func TestRevocationEndsSessions(t *testing.T) {
	s := newSite(t)
	server := s.serve("rules: [{name: a, certificate: client/bob, actions: [shell, forward], hosts: ['*'], users: ['*']}]\n")
	for name, d := range map[string]proc.Dir{
		"operator/alice": s.as(s.Dir, "alice", "--role operator"), "client/bob": s.as(server, "bob", "--role client"),
	} {
		open, forwarding := d.Start("drover shell web1 'echo pid=$$; exec sleep 600'"), d.Start(forward)
		pid := open.Await(`pid=(\d+)`)
		forwarding.Await(`Forwarding`)
		s.Run(0, "drover revoke "+name)
		proc.Match(t, open.Exits(255), `revoked`)
		proc.Match(t, forwarding.Exits(1), `revoked`)
		awaitEnd(t, pid)
	}
}

func TestAServersRulesAllowSessionsOnlyByName(t *testing.T) {
	const old = "rules:\n- {name: old, certificate: 'client/*', actions: [play, run, view], hosts: ['*'], users: ['*']}\n"
	s := newSite(t)
	server := s.serve(old + "- {name: a, certificate: client/alice, actions: [shell], hosts: [web1], users: ['*']}\n" +
		"- {name: b, certificate: client/bob, actions: [shell, cp], hosts: [web1], users: [somebody]}\n")
	alice, bob, carol := s.as(server, "alice", "--role client"), s.as(server, "bob", "--role client"), s.as(server, "carol", "--role client")
	proc.Match(t, carol.Run(255, shell)+alice.Run(1, cp)+alice.Run(1, forward)+alice.Run(255, "drover shell db1"),
		`lets client/carol use drover shell`, `alice use drover cp on web1`, `alice use drover forward on web1`, `shell on db1`)
	proc.Match(t, bob.Run(255, shell)+bob.Run(1, cp), `shell only as somebody`, `cp only as somebody`)
	proc.Match(t, s.as(server, "half", "--role admin --hosts 'web*'").Run(255, shell), `lets admin/half use`)

	open := alice.Start("drover shell web1 'echo pid=$$; exec sleep 600'")
	pid := open.Await(`pid=(\d+)`)
	name := s.server.Await(`session started.*"session": "(\S+)", "caller": "client/alice"`)
	s.awaitAudit(`"event":"start","caller":"job/` + name + `".*"action":"shell"`)
	s.Write("home/server.yml", old)
	s.server.Signal(syscall.SIGHUP)
	proc.Match(t, open.Exits(255), `shell on web1 any longer`)
	awaitEnd(t, pid)
}
