package strategy_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/hosts/remote/remotetest"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/run/runtest"
)

// onH1 fails the command "bad" and loses the command "cut", on h1 alone.
func onH1(run remotetest.Run) (remotetest.Values, error) {
	command := run.Arg("_raw_params")
	if run.Host == "h1" && command == "cut" {
		return nil, remotetest.Fails(remote.Lost)
	}
	return remotetest.Values{"changed": true, "failed": run.Host == "h1" && command == "bad"}, nil
}

func TestWhatEachHostRuns(t *testing.T) {
	files := map[string]string{
		"roles/unit/tasks/main.yml":    `[{command: "set-{{ item }}", notify: "restart {{ item }}"}]`,
		"roles/unit/handlers/main.yml": `[{name: "restart {{ item }}", command: "restart-{{ item }}"}]`,
		"roles/same/tasks/main.yml":    `[{command: set, notify: restart}]`,
		"roles/same/handlers/main.yml": `[{name: restart, command: "restart-{{ item }}"}]`,
		"roles/short/tasks/main.yml":   `[command: in, {meta: end_role, when: inventory_hostname == "h1"}, command: rest]`,
		"broken.yml":                   "[nothing: here]",
		"roles/lossy/tasks/main.yml":   `[command: a, command: cut, command: b]`,
		"two.yml":                      `[command: "{{ item }}", command: after]`,
		"item.yml":                     `[command: "{{ item }}"]`,
	}
	for name, c := range map[string]struct {
		keys   string
		h1, h2 string
		exit   int
	}{
		"a failed host stops": {"tasks: [command: bad, command: next]", "bad", "bad next", engine.ExitFailed},
		"rescue and always": {
			"tasks: [{block: [command: bad, command: b], rescue: [command: r], always: [command: a]}, command: next]",
			"bad r a next", "bad b a next", engine.ExitOK,
		},
		"always leaves a failure standing": {
			"tasks: [{block: [command: bad], always: [command: a]}, command: next]", "bad a", "bad a next", engine.ExitFailed,
		},
		"so does end_host in always": {
			"tasks: [{block: [command: bad], always: [meta: end_host, command: a]}]", "bad", "bad", engine.ExitFailed,
		},
		"clear_host_errors in always": {
			"tasks: [{block: [command: bad], always: [meta: clear_host_errors]}, command: next]", "bad next", "bad next", engine.ExitOK,
		},
		"an unreachable host gets no rescue": {
			"tasks: [{block: [command: cut], rescue: [command: r], always: [command: a]}]", "cut", "cut a", engine.ExitUnreachable,
		},
		"clear_host_errors brings an unreachable host back to where it was lost": {
			"pre_tasks: [command: pre]\ntasks: [{command: a, notify: h}, command: cut, command: b, meta: clear_host_errors, command: c]\n" +
				"handlers: [{name: h, command: h}]", "pre a cut b c h", "pre a cut b c h", engine.ExitOK,
		},
		"also in a loop of includes": {
			"tasks: [{block: [{include_tasks: two.yml, loop: [a, cut, b]}], rescue: [command: r]}, meta: clear_host_errors, command: c]",
			"a after cut after b after c", "a after cut after b after c", engine.ExitOK,
		},
		"also in a role": {
			"roles: [lossy, lossy]\ntasks: [meta: clear_host_errors]", "a cut b", "a cut b", engine.ExitOK,
		},
		"also in a handler": {
			"pre_tasks: [{command: a, notify: [one, two]}]\ntasks: [meta: clear_host_errors, command: c]\n" +
				"handlers: [{name: one, command: cut}, {name: two, command: two}]", "a cut two c", "a cut two c", engine.ExitOK,
		},
		"a host that is lost again stays lost": {
			"tasks: [command: cut, meta: clear_host_errors, command: cut, command: c]", "cut cut", "cut cut c", engine.ExitUnreachable,
		},
		"any_errors_fatal": {"any_errors_fatal: true\ntasks: [command: bad, command: next]", "bad", "bad", engine.ExitFailed},
		"a cleared any_errors_fatal lets later batches run": {
			"serial: 1\nany_errors_fatal: true\ntasks: [{block: [command: bad], always: [meta: clear_host_errors]}, command: next]",
			"bad next", "bad next", engine.ExitOK,
		},
		"and the hosts that it had stopped": {
			"any_errors_fatal: true\ntasks: [{block: [command: bad], always: [meta: clear_host_errors]}, command: next]",
			"bad next", "bad next", engine.ExitOK,
		},
		"max_fail_percentage": {"max_fail_percentage: 49\ntasks: [command: bad, command: next]", "bad", "bad", engine.ExitFailed},
		"a failed batch":      {"serial: 1\ntasks: [command: bad]", "bad", "", engine.ExitFailed},
		"run_once":            {"tasks: [{command: once, run_once: true}, command: next]", "once next", "next", engine.ExitOK},
		"a run_once is rescued once": {
			"tasks: [{block: [{command: bad, run_once: true}], rescue: [command: r], always: [command: a]}, command: next]",
			"bad r a next", "a", engine.ExitFailed,
		},
		"a broken include ends the run": {
			`tasks: [{block: [{include_tasks: broken.yml, when: inventory_hostname == "h1"}], rescue: [command: r]}, command: next]`,
			"", "", engine.ExitBadPlaybook,
		},
		"end_role": {"roles: [short]\ntasks: [command: next]", "in next", "in rest next", engine.ExitOK},
		"handlers run once, in their own order": {
			"tasks: [{command: x, notify: [b, a]}, {command: z, notify: b}]\nhandlers: [{name: a, command: a}, {name: b, command: b}]",
			"x z a b", "x z a b", engine.ExitOK,
		},
		"a failed host loses its handlers": {
			"tasks: [{command: x, notify: a}, command: bad]\nhandlers: [{name: a, command: a}]", "x bad", "x bad a", engine.ExitFailed,
		},
		"force_handlers": {
			"force_handlers: true\ntasks: [{command: x, notify: a}, command: bad]\nhandlers: [{name: a, command: a}]",
			"x bad a", "x bad a", engine.ExitFailed,
		},
		"each pass of a role has its handlers": {
			`tasks: [{include_role: {name: unit}, loop: "{{ ['a', 'b'] if inventory_hostname == 'h1' else ['b'] }}"}]`,
			"set-a set-b restart-a restart-b", "set-b restart-b", engine.ExitOK,
		},
		"of equal names the last pass counts": {
			"tasks: [{include_role: {name: same}, loop: [a, b, a]}]", "set set set restart-a", "set set set restart-a", engine.ExitOK,
		},
		"includes keep each host's order": {
			`tasks: [{include_tasks: item.yml, loop: "{{ ['a', 'b', 'a'] if inventory_hostname == 'h1' else ['b', 'a'] }}"}]`,
			"a b a", "b a", engine.ExitOK,
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := runtest.Run(t, runtest.Scenario{Playbook: runtest.Tasks(c.keys), Files: files, Hosts: 2, Answer: onH1}).WantExit(t, c.exit)
			if h1, h2 := o.Commands("h1"), o.Commands("h2"); h1 != c.h1 || h2 != c.h2 {
				t.Errorf("h1 ran %q and h2 %q, not %q and %q", h1, h2, c.h1, c.h2)
			}
		})
	}
}

func TestLinearWaitsForTheSlowestHostAndFreeDoesNot(t *testing.T) {
	takes := func(run remotetest.Run) time.Duration {
		if run.Arg("_raw_params") == run.Host {
			return time.Minute
		}
		return time.Second
	}
	for strategy, want := range map[string]time.Duration{"linear": 2 * time.Minute, "free": time.Minute + time.Second} {
		playbook := runtest.Tasks("strategy: " + strategy + "\ntasks: [command: h1, command: h2]")
		if o := runtest.Run(t, runtest.Scenario{Playbook: playbook, Hosts: 2, Takes: takes}); o.Took != want {
			t.Errorf("%s took %v, not %v", strategy, o.Took, want)
		}
	}
}

func TestFreeAnnouncesEachPassOnce(t *testing.T) {
	o := runtest.Run(t, runtest.Scenario{
		Playbook: runtest.Tasks("strategy: free\ntasks: [{include_tasks: more.yml, loop: [a, b, a]}]"),
		Files:    map[string]string{"more.yml": "[{name: inner, command: x}]"}, Hosts: 4,
	})
	announced := 0
	for _, event := range o.Events {
		if event.GetTaskStarted().GetName() == "inner" {
			announced++
		}
	}
	if announced != 3 || len(o.Runs) != 12 {
		t.Errorf("the task was announced %d times and ran %d times", announced, len(o.Runs))
	}
}

func TestHowManyHostsGoAtOnce(t *testing.T) {
	const hosts = 70
	const restart = "tasks: [service: {name: web, state: restarted}]"
	const notify = "tasks: [{debug: , changed_when: true, notify: h}]\n"
	for _, c := range []struct {
		keys        string
		forks, want int
	}{
		{keys: "tasks: [command: x]", want: hosts},
		{keys: "tasks: [command: x]", forks: 7, want: 7},
		{keys: "tasks: [{command: x, throttle: 3}]", want: 3},
		{keys: "tasks: [service: {name: web, state: started}]", want: hosts},
		{keys: "tasks: [command: systemctl status web]", want: hosts},
		{keys: `tasks: [{command: x, delegate_to: "{{ inventory_hostname }}"}]`, want: hosts},
		{keys: `tasks: [{command: x, delegate_to: "box-{{ inventory_hostname }}"}]`, want: hosts},

		{keys: restart, want: 5},
		{keys: `tasks: [systemd: {name: web, state: "{{ 'stop' ~ 'ped' }}"}]`, want: 5},
		{keys: `tasks: [{service: {name: web, state: "{{ item }}"}, loop: [stopped, started]}]`, want: 5},
		{keys: "module_defaults: {service: {state: restarted}}\ntasks: [service: {name: web}]", want: 5},
		{keys: "tasks: [shell: sleep 2 && /sbin/shutdown -r now]", want: 5},
		{keys: "tasks: [drover.site.daemon: {state: restarted}]", want: 5},
		{keys: "tasks: [{reboot: {reboot_timeout: 1}, ignore_errors: true}]", want: 5},
		{keys: "tasks: [{command: x, delegate_to: h1}]", want: 6}, // With h1's own.
		{keys: "tasks: [{command: x, delegate_to: localhost}]", want: 5},
		{keys: `tasks: [{file: {path: "{{ item }}"}, loop: [a, b], delegate_to: lb}]`, want: 5},
		{keys: notify + "handlers: [{name: h, command: x}]", want: 5},
		{keys: notify + "handlers: [{name: h, include_tasks: more.yml}]", want: 5},
		{keys: "serial: 0\n" + restart, want: 5},

		{keys: restart, forks: 20, want: 20},
		{keys: "serial: 30\n" + restart, want: 30},
		{keys: "throttle: 40\n" + restart, want: 40},
	} {
		for _, strategy := range []string{"linear", "free"} {
			t.Run(fmt.Sprint(strategy, c.forks, strings.ReplaceAll(c.keys, "/", "")), func(t *testing.T) {
				o := runtest.Run(t, runtest.Scenario{
					Playbook: runtest.Tasks("strategy: " + strategy + "\n" + c.keys), Hosts: hosts,
					Files:     map[string]string{"more.yml": "[command: x]"},
					Configure: func(settings *config.Config) { settings.Forks = c.forks },
				}).WantExit(t, engine.ExitOK)
				if peak := remotetest.Peak(o.Runs); peak != c.want || len(o.Runs) < hosts {
					t.Errorf("%d ran, %d of them at once, not %d", len(o.Runs), peak, c.want)
				}
			})
		}
	}
}

func TestACancelStartsNoHostThatWaitsItsTurn(t *testing.T) {
	for _, keys := range []string{
		"tasks: [service: {name: web, state: restarted}]",
		"tasks: [{command: x, delegate_to: lb}]",
		"tasks: [{command: x, throttle: 5}]",
		"strategy: free\ntasks: [{command: x, throttle: 5}]",
	} {
		s := runtest.Scenario{Playbook: runtest.Tasks(keys), Hosts: 100, CancelAfter: 1500 * time.Millisecond}
		if o := runtest.Run(t, s).WantExit(t, engine.ExitCancelled); len(o.Runs) != 10 || o.Took != s.CancelAfter {
			t.Errorf("%s: %d ran, in %v", keys, len(o.Runs), o.Took)
		}
	}
}

func TestStepAndStartAtTask(t *testing.T) {
	playbook := runtest.Tasks("tasks: [command: a, {block: [command: b, {name: here, command: c}]}, command: d]")
	stepped := runtest.Run(t, runtest.Scenario{Playbook: playbook, Options: engine.Options{Step: true}, Typed: []string{"y", "n", "c"}})
	started := runtest.Run(t, runtest.Scenario{Playbook: playbook, Options: engine.Options{StartAtTask: "here"}})
	if stepped.Commands("h1") != "a c d" || started.Commands("h1") != "c d" {
		t.Errorf("--step ran %q, and --start-at-task %q", stepped.Commands("h1"), started.Commands("h1"))
	}
}
