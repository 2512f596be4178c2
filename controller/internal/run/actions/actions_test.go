package actions_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/hosts/remote/remotetest"
	"github.com/drover-project/drover/controller/internal/run/actions"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/run/runtest"
	"github.com/drover-project/drover/internal/filetree"
	"github.com/drover-project/drover/plugins/spec"
)

func TestEachActionOfTheControllerIsInTheTable(t *testing.T) {
	for _, module := range append([]*spec.Module{spec.GatherFacts}, spec.All()...) {
		if _, found := actions.Find(module.Name); !found && (module.Plugin == spec.EnginePlugin || module.Foreground) {
			t.Errorf("%s has no controller's half", module.Name)
		}
	}
}

func TestActionsOfTheController(t *testing.T) {
	const typed = "argument_spec: {n: {type: int}, d: {type: dict}, b: {type: bool}}"
	for task, holds := range map[string]string{
		"set_fact: {a: 1, cacheable: 'yes'}":                    "a == 1 and ansible_facts.a == 1 and cacheable is undefined",
		"set_fact: {a: 1, cacheable: perhaps}":                  "'true or false' in r.msg and a is undefined",
		"set_fact: {not-a-name: 1}":                             "r is failed",
		"include_vars: {file: more.yml, name: more}":            "more.port == 80",
		"add_host: {name: 'new:22', groups: 'a, b', colour: r}": "hostvars.new.colour == 'r' and groups.b == ['new']",
		"group_by: {key: rack 1, parents: [racks]}":             "group_names == ['rack-1', 'racks']",
		"debug: {msg: hidden, verbosity: '1'}":                  "r is skipped",
		"assert: {that: [true, 1 > 2], fail_msg: wrong}":        "r.assertion == '1 > 2' and r.msg == 'wrong'",
		"pause: {prompt: name}":                                 "r.user_input == 'typed'",

		"validate_argument_spec: {" + typed + ", provided_arguments: {n: '3', d: a=1, b: 'no'}}": "r is success",
		"validate_argument_spec: {" + typed + ", provided_arguments: {n: 1.5, d: '{', b: 2}}":    "r.argument_errors | length == 3",
	} {
		t.Run(task, func(t *testing.T) {
			runtest.Run(t, runtest.Scenario{
				Playbook: runtest.Tasks("tasks: [{register: r, ignore_errors: true, " + task + "}, assert: {that: \"" + holds + "\"}]"),
				Files:    map[string]string{"more.yml": "port: 80"}, Typed: []string{"typed"},
			}).WantExit(t, engine.ExitOK)
		})
	}
}

func TestATimeoutEndsAPause(t *testing.T) {
	o := runtest.Run(t, runtest.Scenario{Playbook: runtest.Tasks("tasks: [{pause: {minutes: 5}, timeout: 3}]"), Hosts: 3})
	if o.WantExit(t, engine.ExitFailed).Took > 4*time.Second || !strings.Contains(o.Messages(), "Timed out") {
		t.Errorf("after %v: %s", o.Took, o.Messages())
	}
}

// The half changes src and content for the module. A retry must start from the task's own again.
func TestEachTryOfACopyOffersTheSameContent(t *testing.T) {
	o := runtest.Run(t, runtest.Scenario{Playbook: runtest.Tasks("tasks: [{copy: {content: hello, dest: /x}, until: false, retries: 2}]")})
	for _, run := range o.Runs {
		if got := string(run.Call.Sources[1].Inline); got != "hello" {
			t.Errorf("a try offered %q", got)
		}
	}
	if len(o.Runs) != 3 {
		t.Errorf("there were %d tries", len(o.Runs))
	}
}

func TestWaitForConnectionWaitsOnlyForWhatTimeCanMend(t *testing.T) {
	for class, want := range map[remote.Class]int{remote.Transient: engine.ExitOK, remote.Identity: engine.ExitUnreachable} {
		tries := 0
		o := runtest.Run(t, runtest.Scenario{
			Playbook: runtest.Tasks("tasks: [wait_for_connection: {sleep: 10}]"),
			Answer: func(remotetest.Run) (remotetest.Values, error) {
				tries++
				if tries < 4 {
					return nil, remotetest.Fails(class)
				}
				return remotetest.Values{"rc": 0}, nil
			},
		})
		if o.Exit != want || (o.Took > 30*time.Second) != (class == remote.Transient) {
			t.Errorf("%s: it ended with %d after %v", class, o.Exit, o.Took)
		}
	}
}

func TestFactsOfSeveralModulesAreMerged(t *testing.T) {
	runtest.Run(t, runtest.Scenario{
		Playbook: runtest.Tasks(`
vars: {ansible_facts_modules: [smart, service_facts, package_facts]}
module_defaults: {package_facts: {manager: apt}}
tasks:
  - {gather_facts: , register: r, ignore_errors: true}
  - assert:
      that:
        - r.failed_modules | list == ['service_facts']
        - r.ansible_facts.found == {'package_facts':'apt', 'setup':''}
        - r.ansible_facts.listed == ['package_facts', 'both', 'setup']`),
		Answer: func(run remotetest.Run) (remotetest.Values, error) {
			facts := remotetest.Values{"found": remotetest.Values{run.Module: run.Arg("manager")}, "listed": []string{"both", run.Module}}
			return remotetest.Values{"failed": run.Module == "service_facts", "ansible_facts": facts}, nil
		},
	}).WantExit(t, engine.ExitOK)
}

func TestPackageAndServiceTakeTheirManagersDefaults(t *testing.T) {
	o := runtest.Run(t, runtest.Scenario{
		Playbook: runtest.Tasks(`
module_defaults: {apt: {install_recommends: false, state: latest}, dnf: {nobest: true}, systemd_service: {no_block: true}}
tasks: [package: {name: a, state: present}, service: {name: b, use: systemd}]`),
		Answer: func(remotetest.Run) (remotetest.Values, error) {
			return remotetest.Values{"ansible_facts": remotetest.Values{"ansible_pkg_mgr": "apt"}}, nil
		},
	}).WantExit(t, engine.ExitOK)
	const want = "map[install_recommends:false name:a state:present] map[name:b no_block:true use:systemd]"
	if got := fmt.Sprint(o.Runs[1].Args, " ", o.Runs[2].Args); got != want {
		t.Errorf("the modules got %s", got)
	}
}

// Hosts that pull into one folder take turns. Those that wait must hold nothing that the one whose turn it is needs.
func TestPullsFromMoreHostsThanThereAreRenderingSlots(t *testing.T) {
	s := runtest.Scenario{
		Playbook: runtest.Tasks("tasks: [ansible.posix.synchronize: {mode: pull, src: /file, dest: pulled}]"), Hosts: 150,
		Answer: func(run remotetest.Run) (remotetest.Values, error) {
			if run.Arg("_step") != spec.MirrorList {
				return nil, errors.New("the host's turn has come")
			}
			listed := filetree.Manifest{Entries: []*filetree.Entry{{Path: "file", Kind: filetree.File, Perm: 0o644, Size: 1}}}
			_, err := run.Call.Data.Write(listed.Encode())
			return remotetest.Values{}, err
		},
	}
	if turns := strings.Count(runtest.Run(t, s).Messages(), "turn has come"); turns != s.Hosts {
		t.Errorf("%d hosts had their turn", turns)
	}
	s.CancelAfter = 3500 * time.Millisecond
	if o := runtest.Run(t, s).WantExit(t, engine.ExitCancelled); o.Took != s.CancelAfter {
		t.Errorf("a cancel took until %v", o.Took)
	}
}
