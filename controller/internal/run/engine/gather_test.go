package engine_test

import (
	"testing"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/remote/remotetest"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/run/runtest"
)

// gathering has three facts modules of a second each, and then a command that needs the facts of all.
func gathering(keywords string, hosts int) runtest.Scenario {
	return runtest.Scenario{
		Hosts: hosts,
		Playbook: runtest.Tasks(`
vars: {ansible_facts_modules: [setup, service_facts, package_facts]}
tasks:
  - {gather_facts: {}, ` + keywords + `}
  - command: "use {{ by_setup }} {{ by_service_facts }} {{ by_package_facts }}"`),
		Answer: func(run remotetest.Run) (remotetest.Values, error) {
			return remotetest.Values{"ansible_facts": map[string]any{"by_" + run.Module: true}}, nil
		},
	}
}

func TestFactsModulesRunSideBySide(t *testing.T) {
	for keywords, want := range map[string]time.Duration{
		"":                                      2 * time.Second,
		"args: {parallel: false}":               4 * time.Second,
		"vars: {ansible_facts_parallel: false}": 4 * time.Second,
	} {
		if o := runtest.Run(t, gathering(keywords, 20)).WantExit(t, engine.ExitOK); o.Took != want {
			t.Errorf("with {%s} the run took %s, not %s", keywords, o.Took, want)
		}
	}
}

func TestFactsModulesShareTheLimitOnDelegatedCalls(t *testing.T) {
	const hosts = 100
	o := runtest.Run(t, gathering("delegate_to: h1", hosts)).WantExit(t, engine.ExitOK)
	if len(o.Runs) != 4*hosts {
		t.Errorf("%d modules ran", len(o.Runs))
	}
}

func TestAResumedRunHasTheFactsOfAllModules(t *testing.T) {
	s := gathering("", 3)
	s.CancelAfter = time.Second / 2
	cut := runtest.Run(t, s).WantExit(t, engine.ExitCancelled)

	s = gathering("", 3)
	s.After = cut
	answer := s.Answer
	s.Answer = func(run remotetest.Run) (remotetest.Values, error) {
		if run.Module == "command" {
			return remotetest.Values{"rc": 1}, nil
		}
		return answer(run)
	}
	failed := runtest.Run(t, s).WantExit(t, engine.ExitFailed)

	s = gathering("", 3)
	s.After = failed
	if o := runtest.Run(t, s).WantExit(t, engine.ExitOK); len(o.Runs) != 3 {
		t.Errorf("more than the commands ran again: %v", o.Runs)
	}
}
