package ahead_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/run/journal"
	"github.com/drover-project/drover/controller/internal/run/runtest"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/internal/testkit/relay"
	"github.com/drover-project/drover/internal/testkit/slowlink"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// fewestRoundTrips runs a play until it takes no more than limit, since on a loaded machine an answer may grow too old.
func (s *site) fewestRoundTrips(p play, limit int) {
	s.t.Helper()
	var o *outcome
	for range 3 {
		if o = s.run(p); o.exit == 0 && o.roundTrips <= limit {
			s.t.Logf("%d round trips", o.roundTrips)
			return
		}
	}
	s.t.Errorf("%d round trips, not %d; these went ahead:\n%s\n%s", o.roundTrips, limit, o.sentEarly(), strings.Join(o.story(), "\n"))
}

func (s *site) useWorkload(name string) {
	must(s.t, os.CopyFS(s.project, os.DirFS(filepath.Join(testkit.Root(s.t), "scripts/bench/workloads"))))
	must(s.t, os.Rename(filepath.Join(s.project, name), filepath.Join(s.project, "play.yml")))
}

func TestAConvergedHostTakesAFewRoundTrips(t *testing.T) {
	s := newSite(t)
	s.useWorkload("converge.yml")
	s.run(play{hosts: 2})
	t.Logf("%d round trips in order", s.run(play{mode: "never"}).roundTrips)
	s.fewestRoundTrips(play{}, 3)
	s.fewestRoundTrips(play{hosts: 2}, 2*5)
}

func TestCommandsTravelTogetherWhereNoHostKeepsStep(t *testing.T) {
	s := newSite(t)
	s.useWorkload("shell.yml")
	s.fewestRoundTrips(play{}, 1)
	if o := s.run(play{hosts: 2}); o.roundTrips != 40 || o.sentEarly() != "" {
		t.Errorf("two hosts in step took %d round trips, and sent ahead: %s", o.roundTrips, o.sentEarly())
	}
	book, _ := os.ReadFile(s.project + "/play.yml")
	s.write("play.yml", strings.Replace(string(book), "  hosts: all\n", "  hosts: all\n  strategy: free\n", 1))
	s.fewestRoundTrips(play{hosts: 2}, 2)
}

func TestMoreCommandsThanOneChainHoldsRunOnceInOrder(t *testing.T) {
	s := newSite(t)
	var tasks, want strings.Builder
	for i := range 110 {
		fmt.Fprintf(&tasks, "- shell: echo %d >> {{ out }}/log\n", i)
		fmt.Fprintln(&want, i)
	}
	s.tasks(tasks.String())
	if o := s.run(play{}); o.roundTrips > 3 || s.read("log") != want.String() {
		t.Errorf("%d round trips, and the log is %q", o.roundTrips, s.read("log"))
	}
}

func TestLooksGoThroughIncludesFactsAndLoops(t *testing.T) {
	s := newSite(t)
	s.write("vars.yml", "folder: '{{ out }}'\n")
	s.write("part.yml", "- stat: {path: '{{ folder }}/{{ name_of_file }}{{ item }}'}\n")
	s.tasks(`
- stat: {path: /}
- include_vars: vars.yml
- set_fact: {name_of_file: a}
- {meta: end_host, when: name_of_file != 'a'}
- include_tasks: part.yml
  loop: [1, 2, 3]
  when: name_of_file == 'a'
- shell: {cmd: "false", creates: "{{ item }}"}
  with_items: [/, /etc]`)
	s.fewestRoundTrips(play{}, 1)
}

func TestARolesPluginsComeInItsTurn(t *testing.T) {
	s := newSite(t)
	s.write("late/library/stat", "#!/bin/sh\necho '{\"failed\": true}'\n")
	s.write("late/tasks/main.yml", "- debug:\n")
	s.write("part.yml", "- stat: {path: /}\n")
	s.tasks(`
- stat: {path: /}
- include_tasks: part.yml
- include_role: {name: late}`)
	inOrder := s.run(play{mode: "never"})
	if o := s.run(play{}).want(t, inOrder.statuses()); o.exit != 0 || o.sentEarly() == "" {
		t.Errorf("the run ended with %d, and sent ahead: %s", o.exit, o.sentEarly())
	}
}

func TestCommandsStopWhereTheRunWould(t *testing.T) {
	s := newSite(t)
	for _, c := range []struct{ middle, statuses, log string }{
		{`{command: "false"}`, "changed failed", "1\n"},
		{`{command: "false", ignore_errors: true}`, "changed failed changed", "1\n3\n"},
		{`{command: "true", failed_when: true}`, "changed failed", "1\n"},
		{`{command: "true", changed_when: nothing.here}`, "changed failed", "1\n"},
		{`{command: "true", notify: nobody}`, "changed changed", "1\n"},
		{`{command: "{{ nothing }}"}`, "changed failed", "1\n"},
		{`{command: "false", when: first.rc == 0}`, "changed failed", "1\n"},
		{`{command: "test {{ hostvars.h1.first is defined }} = False"}`, "changed failed", "1\n"},
		{`{command: "test {{ (out ~ '/log') is exists }} = True"}`, "changed changed changed", "1\n3\n"},
		{`{meta: end_host}`, "changed", "1\n"},
	} {
		s.empty()
		s.tasks("- {shell: 'echo 1 >> {{ out }}/log', register: first}\n- " + c.middle + "\n- shell: echo 3 >> {{ out }}/log")
		o := s.run(play{})
		story := strings.Join(o.story(), "\n")
		if o.statuses() != c.statuses || s.read("log") != c.log || strings.Contains(story, "may have run") {
			t.Errorf("%s: the log is %q:\n%s", c.middle, s.read("log"), story)
		}
	}
}

func TestACancelReportsTheCommandsThatRanAndStartsNoOther(t *testing.T) {
	s := newSite(t)
	s.tasks(`
- command: "true"
- command: "true"
- {name: cut short, shell: "touch {{ out }}/began; sleep 600"}
- {name: too late, shell: "touch {{ out }}/late"}`)
	var records runtest.Records
	// The controller is still at the first task when the host is at the third.
	s.run(play{adjust: func(deps *engine.Deps, cancel func()) {
		deps.Journal = journal.New("run", &records, nil)
		tell := deps.Events
		deps.Events = func(event *eventsv1.Event) {
			for ctx := testkit.Context(t); event.GetResult() != nil && s.files()["began"] == "" && ctx.Err() == nil; {
				time.Sleep(5 * time.Millisecond)
			}
			if event.GetResult() != nil {
				cancel()
			}
			tell(event)
		}
	}}).want(t, "changed changed cancelled")
	if s.files()["late"] != "" {
		t.Error("a command ran after the cancel")
	}
	resumed, err := journal.Resume("run", new(runtest.Records), records, nil)
	must(t, err)
	if unknown := fmt.Sprint(resumed.Undecided()); !strings.Contains(unknown, "cut short") || strings.Contains(unknown, "too late") {
		t.Errorf("the journal has as unknown: %s", unknown)
	}
}

func TestACommandIsInTheJournalBeforeItIsSent(t *testing.T) {
	s := newSite(t)
	s.tasks("- command: 'true'\n- {name: second, command: 'true'}")
	var records runtest.Records
	var stored []byte
	s.run(play{adjust: func(deps *engine.Deps, _ func()) {
		deps.Journal = journal.New("run", &records, nil)
		inner := deps.Fleet
		copied := make(chan struct{})
		deps.Fleet = fleetFunc{inner, func(ctx context.Context, target remote.Target, call *remote.Call) (*remote.Reply, error) {
			if call.After != nil {
				stored = slices.Clone(records)
				close(copied)
			}
			reply, err := inner.Run(ctx, target, call)
			<-copied
			return reply, err
		}}
	}}).want(t, "changed changed")
	killed, err := journal.Resume("run", new(runtest.Records), stored, nil)
	must(t, err)
	if unknown := fmt.Sprint(killed.Undecided()); !strings.Contains(unknown, "second") {
		t.Errorf("the journal has as unknown: %s", unknown)
	}
}

func TestCommandsRunOnceOverALinkThatIsCut(t *testing.T) {
	s := newSite(t)
	link := relay.New(t, s.address)
	s.address = link.Address()
	var tasks, want strings.Builder
	for i := range 20 {
		fmt.Fprintf(&tasks, "- shell: echo %d | tee -a {{ out }}/log\n", i)
		fmt.Fprintln(&want, i)
	}
	s.tasks(tasks.String())
	o := s.run(play{adjust: func(deps *engine.Deps, _ func()) {
		tell := deps.Events
		deps.Events = func(event *eventsv1.Event) {
			if event.GetResult() != nil && event.GetTask()%5 == 1 {
				link.Cut()
			}
			tell(event)
		}
	}})
	if o.exit != 0 || s.read("log") != want.String() {
		t.Errorf("the log is %q:\n%s", s.read("log"), strings.Join(o.story(), "\n"))
	}
}

func TestSecretsAndLookupsWaitForTheirTurn(t *testing.T) {
	s := newSite(t)
	s.write("page.j2", "{{ 'hunter2-secret' | b64encode }}")
	for _, task := range []string{
		`copy: {dest: "{{ out }}/x", content: "a hunter2-secret"}`,
		`template: {dest: "{{ out }}/x", src: page.j2}`,
		`command: "echo hunter2-secret"`,
		`stat: {path: /}, environment: {KEY: hunter2-secret}`,
		`stat: {path: /}, no_log: true`,
		`user: {name: root, password: x}, check_mode: true`,
		`debconf: {name: a, question: a/b, vtype: password, value: x}, check_mode: true`,
		`apt_repository: {repo: "deb https://me:x@example.invalid/ ./"}, check_mode: true`,
		`stat: {path: "{{ lookup('pipe', 'touch ' ~ out ~ '/looked') }}"}`,
		`stat: {path: /}, become: true, become_user: nobody`,
	} {
		s.tasks("- command: 'false'\n- {" + task + "}")
		o := s.run(play{secret: "hunter2-secret"}).want(t, "failed")
		if o.sentEarly() != "" || len(s.files()) > 1 {
			t.Errorf("%s: sent %q, and left %v", task, o.sentEarly(), s.files())
		}
	}
}

func TestALookChangesNothing(t *testing.T) {
	s := newSite(t)
	for _, task := range []string{
		`copy: {dest: "{{ out }}/x", content: a}`,
		`file: {path: "{{ out }}/{{ item }}", state: directory}, loop: [x, y]`,
		`lineinfile: {path: "{{ out }}/x", line: a, create: true}`,
		`shell: {cmd: "touch {{ out }}/x", creates: "{{ out }}/x"}`,
	} {
		// The agent can't tell that the first task fails, so it runs the look.
		s.tasks("- {stat: {path: /}, failed_when: true}\n- {" + task + "}")
		var looked atomic.Bool
		s.run(play{adjust: func(deps *engine.Deps, _ func()) {
			inner := deps.Fleet
			ended := make(chan struct{})
			deps.Fleet = fleetFunc{inner, func(ctx context.Context, target remote.Target, call *remote.Call) (*remote.Reply, error) {
				reply, err := inner.Run(ctx, target, call)
				if call.Look {
					looked.Store(err == nil && !reply.Untouched)
					close(ended)
				} else {
					<-ended
				}
				return reply, err
			}}
		}}).want(t, "failed")
		if !looked.Load() || len(s.files()) > 1 {
			t.Errorf("%s: looked: %v, left %v", task, looked.Load(), s.files())
		}
	}
}

type fleetFunc struct {
	remote.Fleet
	run func(context.Context, remote.Target, *remote.Call) (*remote.Reply, error)
}

func (f fleetFunc) Run(ctx context.Context, target remote.Target, call *remote.Call) (*remote.Reply, error) {
	return f.run(ctx, target, call)
}

func TestAnAnswerDoesNotOutliveASlowTask(t *testing.T) {
	s := newSite(t)
	s.tasks("- stat: {path: /}\n- slurp: {src: '{{ out }}/late'}")
	s.run(play{adjust: func(deps *engine.Deps, _ func()) {
		tell := deps.Events
		deps.Events = func(event *eventsv1.Event) {
			if event.GetResult() != nil && s.read("late") == "" {
				must(t, os.WriteFile(s.out+"/late", []byte("by itself"), 0o644))
				time.Sleep(1200 * time.Millisecond)
			}
			tell(event)
		}
	}}).want(t, "ok ok")
}

func (s *site) moveFarAway() {
	listener := listen(s.t)
	link := &slowlink.Link{Target: s.address, RoundTrip: 20 * time.Millisecond}
	go func() { _ = link.Serve(listener) }()
	s.address = listener.Addr().String()
}

func TestASlowLinkIsLookedAheadOnByDefault(t *testing.T) {
	s := newSite(t)
	s.moveFarAway()
	s.tasks("- stat: {path: /}\n- stat: {path: /etc}")
	s.fewestRoundTrips(play{mode: "auto"}, 1)
}

func TestFactsAreAskedForBeforeTheAgentHasAnsweredTheCertificate(t *testing.T) {
	s := newSite(t)
	s.moveFarAway()
	// This link holds back all but the agent's half of the handshake, until the agent has run a task.
	listener, far := listen(t), s.address
	s.address = listener.Addr().String()
	go func() {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		defer near.Close()
		agent, err := net.Dial("tcp", far)
		if err != nil {
			return
		}
		var writes atomic.Int32
		go func() {
			defer agent.Close()
			_, _ = io.Copy(writerFunc(func(data []byte) (int, error) {
				writes.Add(1)
				return agent.Write(data)
			}), near)
		}()
		ran := false
		_, _ = io.Copy(writerFunc(func(data []byte) (int, error) {
			if writes.Load() > 1 && !ran {
				ran = <-s.ended == "setup"
			}
			return near.Write(data)
		}), agent)
	}()
	s.tasks("- setup: {gather_subset: '!all,!min'}")
	s.run(play{mode: "auto"}).want(t, "ok")
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func TestARefusalThatComesAfterTheCallIsStillOne(t *testing.T) {
	s := newSite(t)
	s.moveFarAway()
	s.self = s.cas.As(identity.RoleClient, "stranger")
	s.tasks("- setup:\n- stat: {path: /}")
	story := strings.Join(s.run(play{mode: "auto"}).want(t, "unreachable").story(), "\n")
	if !strings.Contains(story, "refused us") || strings.Contains(story, "unknown") {
		t.Error(story)
	}
}
