package vars_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/drover-project/drover/controller/internal/hosts/remote/remotetest"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/run/runtest"
)

// Each source sets v to its own name. With the sources above it taken away, each must win.
func TestPrecedence(t *testing.T) {
	sources := []string{
		"defaults", "group_vars", "host_vars", "facts", "play", "vars_files", "role_vars", "block", "task",
		"include_vars", "set_fact", "params", "extra",
	}
	for top, want := range sources {
		fill := func(text string) string {
			for i, source := range sources {
				name := "v"
				if i > top {
					name = "other"
				}
				text = strings.ReplaceAll(text, "<"+source+">", name+": "+source)
			}
			return text
		}
		o := runtest.Run(t, runtest.Scenario{
			Playbook: fill(runtest.Tasks(`
vars: {<play>}
vars_files: [file.yml]
pre_tasks: [setup: , include_vars: included.yml, set_fact: {<set_fact>}]
roles: [{role: r, <params>}]`)),
			Files: map[string]string{
				"roles/r/defaults/main.yml": fill("<defaults>"),
				"roles/r/vars/main.yml":     fill("<role_vars>"),
				"roles/r/tasks/main.yml":    fill(`[{vars: {<block>}, block: [{command: "{{ v }}", vars: {<task>}}]}]`),
				"group_vars/all.yml":        fill("<group_vars>"),
				"host_vars/h1.yml":          fill("<host_vars>"),
				"file.yml":                  fill("<vars_files>"),
				"included.yml":              fill("<include_vars>"),
			},
			Options: engine.Options{ExtraVars: []string{fill("{<extra>}")}},
			Answer: func(remotetest.Run) (remotetest.Values, error) {
				name, _, _ := strings.Cut(fill("<facts>"), ":")
				return remotetest.Values{"ansible_facts": remotetest.Values{name: "facts"}}, nil
			},
		}).WantExit(t, engine.ExitOK)
		if got := strings.TrimSpace(o.Commands("h1")); got != want {
			t.Errorf("%s won over %s", got, want)
		}
	}
}

func TestHostsReadEachOtherWhileTheySetVariables(t *testing.T) {
	runtest.Run(t, runtest.Scenario{
		Hosts: 80,
		Files: map[string]string{"group_vars/all.yml": `own: "{{ inventory_hostname }}"`},
		Playbook: runtest.Tasks(`
strategy: free
tasks:
  - set_fact: {seen: "{{ seen | default([]) + [hostvars[item].own, hostvars[item].seen | default([]) | length] }}"}
    loop: [h1, h2, h80]
  - assert: {that: "seen[::2] == ['h1', 'h2', 'h80']"}`),
	}).WantExit(t, engine.ExitOK)
}

func TestFailedHostsLeaveThePlaysHosts(t *testing.T) {
	o := runtest.Run(t, runtest.Scenario{Hosts: 4, Playbook: runtest.Tasks(`
serial: 2
tasks:
  - {fail: , when: inventory_hostname == 'h1'}
  - command: "{{ ansible_play_batch | join }} {{ ansible_play_hosts | join }} {{ ansible_play_hosts_all | join }}"`)})
	if h2, h3 := o.Commands("h2"), o.Commands("h3"); h2 != "h2 h2h3h4 h1h2h3h4" || h3 != "h3h4 h2h3h4 h1h2h3h4" {
		t.Errorf("h2 saw %q, and h3 %q", h2, h3)
	}
}

func TestAPublicRoleReachesAllHostsOfItsBatch(t *testing.T) {
	o := runtest.Run(t, runtest.Scenario{
		Hosts: 3,
		Files: map[string]string{"roles/r/defaults/main.yml": "v: public"},
		Playbook: runtest.Tasks(`
serial: 2
tasks:
  - {include_role: {name: r, public: true}, when: inventory_hostname == 'h1'}
  - command: "{{ v | default('unset') }}"`),
	})
	if h2, h3 := o.Commands("h2"), o.Commands("h3"); h2 != "public" || h3 != "unset" {
		t.Errorf("h2 saw %q, and h3 %q", h2, h3)
	}
}

func TestTextFromAHostIsNeverACondition(t *testing.T) {
	o := runtest.Run(t, runtest.Scenario{
		Playbook: runtest.Tasks(`tasks: [{command: a, register: r}, set_fact: {c: "{{ r.stdout }}"}, {command: b, when: "{{ c }}"}]`),
		Answer:   func(remotetest.Run) (remotetest.Values, error) { return remotetest.Values{"stdout": "1 == 1"}, nil },
	}).WantExit(t, engine.ExitFailed)
	if o.Commands("h1") != "a" {
		t.Errorf("h1 ran %q", o.Commands("h1"))
	}
}

func TestTheLastOfManyRolesWins(t *testing.T) {
	files := map[string]string{}
	var roles []string
	for i := range 20 {
		role := fmt.Sprint("r", i)
		roles = append(roles, role)
		files["roles/"+role+"/defaults/main.yml"] = fmt.Sprintf("{low: %s, both: default, only_%[1]s: '{{ low }}'}", role)
		files["roles/"+role+"/vars/main.yml"] = "both: " + role
	}
	files["roles/r3/tasks/main.yml"] = `- command: "{{ low }} {{ both }} {{ only_r19 }}"`
	o := runtest.Run(t, runtest.Scenario{Files: files, Playbook: runtest.Tasks(`
roles: [` + strings.Join(roles, ", ") + `]
tasks: [command: "{{ low }} {{ both }} {{ only_r0 }}"]`)})
	if got := o.Commands("h1"); got != "r3 r3 r3 r19 r19 r19" {
		t.Errorf("h1 ran %q", got)
	}
}

func TestTheLinesOfALongOutputAreAList(t *testing.T) {
	runtest.Run(t, runtest.Scenario{
		Hosts: 3,
		Playbook: runtest.Tasks(`
tasks:
  - {command: a, register: r, run_once: true}
  - assert:
      that:
        - r.stdout_lines | length == 40000 and r.stdout_lines[-1] == 'b' and 'a' in r.stdout_lines
        - r.stdout_lines == r.stdout.splitlines() and (r.stdout_lines + ['c'])[-2:] == ['b', 'c']
        - (r | to_json | from_json).stdout_lines[1] == 'b'`),
		Answer: func(remotetest.Run) (remotetest.Values, error) {
			return remotetest.Values{"stdout": strings.Repeat("a\r\nb\n", 20000)}, nil
		},
	}).WantExit(t, engine.ExitOK)
}
