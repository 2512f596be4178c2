package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/remote/remotetest"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/run/runtest"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// failingOn fails the commands, given as HOST:COMMAND. The others print themselves.
func failingOn(commands ...string) func(remotetest.Run) (remotetest.Values, error) {
	return func(run remotetest.Run) (remotetest.Values, error) {
		command := run.Arg("_raw_params")
		return remotetest.Values{"changed": true, "stdout": command, "failed": slices.Contains(commands, run.Host+":"+command)}, nil
	}
}

func TestResumeAfterAFailure(t *testing.T) {
	const three = "tasks: [command: a, {name: two, command: b}, command: c]"
	const handled = "\nhandlers: [{name: h, command: handler}]"
	for name, c := range map[string]struct {
		play, failing string
		// edit is OLD|NEW, for the play.
		edit string
		keep bool
		// want is the commands of the resume, as H1|H2, and says a part of its messages. One that stops runs none.
		want, says string
		stops      bool
	}{
		"only the rest runs":      {play: three, failing: "h1:b", want: "b c|"},
		"mended on all hosts":     {play: three, failing: "h1:b h2:b", edit: "b}, command: c|x}, command: y, command: z", want: "x y z|x y z"},
		"a task put before it":    {play: three, failing: "h1:b h2:b", edit: "{name: two|command: x, {name: two", want: "x b c|x b c"},
		"mended for the one host": {play: three, failing: "h1:b", edit: "b}|x}", stops: true, says: "when it finished on h2"},
		"mended, and kept":        {play: three, failing: "h1:b", edit: "b}|x}", keep: true, want: "x c|", says: "when it finished on h2"},
		"mended for that host alone": {
			play: three, failing: "h1:b", edit: `b}|'{{ "x" if inventory_hostname == "h1" else "b" }}'}`, want: "x c|",
		},
		"a mend alters a finished item": {
			play: "tasks: [{command: '{{ item }}', loop: [a, b]}]", failing: "h1:b h2:b", edit: "}}|}}x", stops: true, says: "finished on h1, h2",
		},
		"a mend alters a later item": {
			play: "tasks: [{command: '{{ item }}', loop: [a, b]}]", failing: "h1:a h2:a", edit: "}}|}}x", stops: true, says: "finished on h1, h2",
		},
		"an earlier task differs": {play: three, failing: "h1:b", edit: "command: a|command: x", stops: true, says: "finished on h1, h2"},
		"a later task differs":    {play: three, failing: "h1:b", edit: "command: c|command: x", stops: true, says: "finished on h2"},
		"differences are kept":    {play: three, failing: "h1:b", edit: "command: c|command: x", keep: true, want: "b x|"},
		"a finished task is gone": {play: three, failing: "h1:b", edit: ", command: c|", stops: true, says: "no longer be reached"},
		"tasks have moved":        {play: three, failing: "h1:b", edit: "[|[ping: , ", keep: true, stops: true, says: "has given its place"},
		"a new environment":       {play: three, failing: "h1:c", edit: "b}|b, environment: {A: b}}", stops: true, says: "another environment"},
		"a new condition":         {play: three, failing: "h1:c", edit: "b}|b, when: false}", stops: true, says: "'two'"},
		"it would now fail":       {play: three, failing: "h1:c", edit: "b}|b, failed_when: true}", stops: true, says: "would now fail"},
		"the failed item alone":   {play: "tasks: [{command: '{{ item }}', loop: [a, b, c]}, command: d]", failing: "h1:b", want: "b d|"},
		"a mended item": {
			play: "tasks: [{command: '{{ item }}', loop: [a, b, c]}]", failing: "h1:b h2:b", edit: "a, b|x, y, a", want: "x y|x y",
		},
		"always has run": {
			play: "tasks: [command: a, {block: [command: b, command: c], always: [command: z]}, command: d]", failing: "h1:c", want: "b c z d|",
		},
		"a rescue has failed": {
			play: "tasks: [command: a, {block: [command: b, command: c], rescue: [command: undo, fail: ]}]", failing: "h1:c", want: "b c|",
		},
		"the outer block restarts": {
			play:    "tasks: [{block: [command: a, {block: [command: b], always: [command: y]}], always: [command: z]}]",
			failing: "h1:b", want: "a b y z|",
		},
		"a rescue is history": {
			play: "tasks: [{block: [command: a, command: b], rescue: [command: r]}, command: c]", failing: "h1:b h1:c", want: "c|",
		},
		"an ignored failure is history": {play: "tasks: [{command: a, ignore_errors: true}, command: b]", failing: "h1:a h1:b", want: "b|"},
		"a pending handler":             {play: "tasks: [{command: a, notify: h}, command: b]" + handled, failing: "h1:b", want: "b handler|"},
		"a forced handler runs again": {
			play: "force_handlers: true\ntasks: [{command: a, notify: h}, {command: b, notify: h}]" + handled, failing: "h1:b", want: "b handler|",
		},
		"run_once stays done": {
			play:    "tasks: [command: a, {command: 'once-{{ inventory_hostname }}', run_once: true, register: r}, command: '{{ r.stdout }}']",
			failing: "h1:a", want: "a once-h2|",
		},
		"a missing include": {play: "tasks: [command: a, include_tasks: no.yml]", edit: "no.yml|more.yml", want: "more|more"},
		"an assertion":      {play: "tasks: [command: a, assert: {that: 1 == 2}, command: b]", edit: "1 == 2|1 == 1", want: "b|b"},
		"until has given up": {
			play:    "tasks: [{command: a, register: r, until: false, retries: 1, ignore_errors: true}, command: b, command: '{{ r.failed }}{{ r.attempts }}']",
			failing: "h1:b", want: "b True1|",
		},
		"add_host": {
			play:    "tasks: [add_host: {name: h3, made: here}, command: a, command: '{{ hostvars.h3.made }}']",
			failing: "h1:a", want: "a here|",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := runtest.Scenario{
				Playbook: runtest.Tasks(c.play), Hosts: 2, Files: map[string]string{"more.yml": "[command: more]"},
				Answer: failingOn(strings.Fields(c.failing)...),
			}
			s.After = runtest.Run(t, s).WantExit(t, engine.ExitFailed)
			old, mended, _ := strings.Cut(c.edit, "|")
			s.Playbook = strings.Replace(s.Playbook, old, mended, 1)
			s.Answer = failingOn()
			s.Choices = &controllerv1.Resume{KeepFinished: c.keep}
			o := runtest.Run(t, s)
			if c.stops {
				c.want = "|"
			}
			got := o.Commands("h1") + "|" + o.Commands("h2")
			if got != c.want || c.stops != (o.Exit != engine.ExitOK) || !strings.Contains(o.Messages(), c.says) {
				t.Errorf("it ran %q, not %q, and ended with %d:\n%s", got, c.want, o.Exit, o.Messages())
			}
		})
	}
}

func TestResumeSeesAMendToAFileThatTheFailedTaskReads(t *testing.T) {
	s := runtest.Scenario{
		Hosts: 3, Files: map[string]string{"word": "old"}, Answer: failingOn("h2:old"),
		Playbook: runtest.Tasks("serial: 1\ntasks: [command: \"{{ lookup('file', 'word') }}\"]"),
	}
	s.After = runtest.Run(t, s).WantExit(t, engine.ExitFailed)
	s.Files["word"] = "new"
	refused := runtest.Run(t, s).WantExit(t, engine.ExitError)
	if len(refused.Runs) > 0 || !strings.Contains(refused.Messages(), "when it finished on h1") {
		t.Errorf("it ran %v, and said:\n%s", refused.Runs, refused.Messages())
	}
	s.Choices = &controllerv1.Resume{KeepFinished: true}
	kept := runtest.Run(t, s).WantExit(t, engine.ExitOK)
	if got := kept.Commands("h1") + "|" + kept.Commands("h2") + "|" + kept.Commands("h3"); got != "|new|new" {
		t.Errorf("it ran %q", got)
	}
}

func TestResumeSkipsNoOtherTaskThanTheUnknownOne(t *testing.T) {
	s := runtest.Scenario{Hosts: 1, CancelAfter: 1500 * time.Millisecond, Playbook: runtest.Tasks("tasks: [command: a, {name: two, command: b}]")}
	s.After = runtest.Run(t, s).WantExit(t, engine.ExitCancelled)
	s.CancelAfter = 0
	s.Playbook = strings.Replace(s.Playbook, "{name: two", "{name: new, command: x}, {name: two", 1)
	s.Choices = &controllerv1.Resume{RunUnknown: map[string]bool{"": false}}
	refused := runtest.Run(t, s).WantExit(t, engine.ExitError)
	if len(refused.Runs) > 0 || !strings.Contains(refused.Messages(), "'two' is to be skipped, but has given its place to 'new'") {
		t.Errorf("it ran %v, and said:\n%s", refused.Runs, refused.Messages())
	}
}

func TestResumeKeepsBatchesAnswersAndLookups(t *testing.T) {
	s := runtest.Scenario{
		Hosts: 8, Typed: []string{"typed-secret"}, Files: map[string]string{"word": "before"}, CancelAfter: 2500 * time.Millisecond,
		Playbook: runtest.Tasks(`
order: shuffle
serial: 2
vars_prompt: [{name: answer}]
tasks:
  - set_fact:
      kept: "{{ ansible_play_batch | join }}-{{ 100000 | random }}-{{ now() }}-{{ lookup('file', 'word') }}-{{ answer }}"
      made: "{{ lookup('password', '/dev/null') }}"
  - command: "one {{ kept }} {{ made }}"
  - command: "two {{ kept }} {{ made }}"
  - debug: {msg: "{{ answer }} {{ made }}"}
`)}
	first := runtest.Run(t, s).WantExit(t, engine.ExitCancelled)
	unfinished := first.Events[len(first.Events)-1].GetRunEnded().GetUnfinished()
	if len(unfinished.GetStopped()) != 2 || len(unfinished.GetNotStarted()) != 4 {
		t.Errorf("the first run left %v", unfinished)
	}
	s.After = first
	s.Typed = nil
	s.CancelAfter = 0
	s.Files["word"] = "after"
	if refused := runtest.Run(t, s).WantExit(t, engine.ExitError); len(refused.Runs) > 0 {
		t.Errorf("with an outcome unknown, it ran %v", refused.Runs)
	}
	s.Choices = &controllerv1.Resume{RunUnknown: map[string]bool{"": false}}
	second := runtest.Run(t, s).WantExit(t, engine.ExitOK)
	for _, host := range unfinished.GetStopped() {
		one := first.Commands(host)
		if two := second.Commands(host); two != "two"+strings.TrimPrefix(one, "one") {
			t.Errorf("%s ran %q, and then %q", host, one, two)
		}
		shown := fmt.Sprint(second.Events)
		if password := one[strings.LastIndex(one, " ")+1:]; strings.Contains(shown, password) || strings.Contains(shown, "typed-secret") {
			t.Errorf("a secret is in the events:\n%s", shown)
		}
	}
	if len(second.Runs) != 2+4*2 {
		t.Errorf("the resume made %d runs", len(second.Runs))
	}
}
