package task_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/hosts/remote/remotetest"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/run/runtest"
)

// exits answers "exit N" with that code.
func exits(run remotetest.Run) (remotetest.Values, error) {
	code := 0
	_, _ = fmt.Sscanf(run.Arg("_raw_params"), "exit %d", &code)
	return remotetest.Values{"changed": true, "rc": code, "stdout": "one\ntwo", "unreachable": true}, nil
}

func TestJudging(t *testing.T) {
	for _, c := range []struct {
		task, status, holds string
		runs                int
		took                time.Duration
	}{
		{"command: exit 0", "changed", "r.stdout_lines == ['one', 'two'] and r is reachable", 1, 1},
		{"command: exit 1", "failed", "r is failed and r.exception is defined", 1, 1},
		{"command: exit 0, when: false", "skipped", "r is skipped", 0, 0},
		{"command: exit 0, changed_when: r.rc == 1", "ok", "r is not changed", 1, 1},
		{"command: exit 1, failed_when: r.rc > 1", "changed", "r is success and r.exception is undefined", 1, 1},
		{"command: exit 0, failed_when: nothing.here", "failed", "'nothing' in r.failed_when_result", 1, 1},
		{"command: '{{ nothing }}', failed_when: false", "failed", "'nothing' in r.msg", 0, 0},
		{"command: exit 0, timeout: -1", "failed", "'is invalid' in r.msg", 0, 0},
		{"command: exit 0, until: r.attempts == 3", "changed", "r.attempts == 3", 3, 13},
		{"command: exit 1, retries: 2, delay: 10", "failed", "r.attempts == 2", 3, 23},
		{"command: exit 0, until: false, retries: 1, failed_when: false", "changed", "r.attempts == 1", 2, 7},
		{"command: 'exit {{ item }}', loop: [0, 1, 0]", "failed", "r.results | map(attribute='rc') | list == [0, 1, 0]", 3, 3},
		{"command: exit 0, loop: [1, 2, 3], loop_control: {pause: 10, break_when: item == 2}", "changed", "r.results | length == 2", 2, 12},
		{"command: exit 0, loop: []", "skipped", "r.results == []", 0, 0},
		{"copy: {content: x, dest: y}, async: 5", "failed", "'background' in r.msg", 0, 0},
	} {
		t.Run(c.task, func(t *testing.T) {
			playbook := runtest.Tasks(fmt.Sprintf("tasks: [{name: it, register: r, ignore_errors: true, %s}, assert: {that: %q}]", c.task, c.holds))
			o := runtest.Run(t, runtest.Scenario{Playbook: playbook, Answer: exits}).WantExit(t, engine.ExitOK)
			results := o.Results()
			if got := results[len(results)-2].Word(); got != c.status || len(o.Runs) != c.runs || o.Took != c.took*time.Second {
				t.Errorf("it is %s after %d runs in %v", got, len(o.Runs), o.Took)
			}
		})
	}
}

func TestWhichItemsTravelTogether(t *testing.T) {
	for task, want := range map[string]int{
		`file: {path: "{{ item }}"}`:                                     3,
		`copy: {content: "{{ item }}", dest: "/{{ item }}"}`:             3,
		`command: "{{ item }}"`:                                          130,
		`file: {path: "{{ r.changed | default(item) }}"}, register: r`:   130,
		`file: {path: "{{ lookup('env', 'HOME') }}"}`:                    130,
		`file: {path: x}, become: true, become_user: "u{{ item // 2 }}"`: 65,
	} {
		playbook := runtest.Tasks(`tasks: [{loop: "{{ range(130) | list }}", ` + task + "}]")
		o := runtest.Run(t, runtest.Scenario{Playbook: playbook}).WantExit(t, engine.ExitOK)
		calls := map[*remote.Call]bool{}
		for _, run := range o.Runs {
			calls[run.Call] = true
		}
		if len(calls) != want || len(o.Runs) != 130 {
			t.Errorf("%s: %d items in %d calls, not %d", task, len(o.Runs), len(calls), want)
		}
	}
}

// tally sums up the items' statuses, in order, as "3 changed, 1 failed".
func tally(o *runtest.Outcome) string {
	var words []string
	for _, r := range o.Results() {
		if r.Item != nil {
			words = append(words, r.Word())
		}
	}
	var parts []string
	for len(words) > 0 {
		count := slices.IndexFunc(append(words, ""), func(word string) bool { return word != words[0] })
		parts = append(parts, fmt.Sprint(count, " ", words[0]))
		words = words[count:]
	}
	return strings.Join(parts, ", ")
}

func TestEachItemThatMayHaveRunIsReported(t *testing.T) {
	playbook := runtest.Tasks(`tasks: [{file: {path: "{{ item }}"}, loop: "{{ range(200) | list }}"}]`)
	cancelled := runtest.Run(t, runtest.Scenario{Playbook: playbook, CancelAfter: 70500 * time.Millisecond})
	if got := tally(cancelled); got != "70 changed, 58 cancelled" {
		t.Errorf("after a cancel: %s", got)
	}
	lost := runtest.Run(t, runtest.Scenario{Playbook: playbook, Answer: func(run remotetest.Run) (remotetest.Values, error) {
		if run.Arg("path") == "70" {
			return nil, remotetest.Fails(remote.Lost)
		}
		return remotetest.Values{"changed": true}, nil
	}})
	if got := tally(lost); got != "70 changed, 58 unreachable" {
		t.Errorf("after the agent's death: %s", got)
	}
}

func TestSleepingHostsHoldUpNoOthers(t *testing.T) {
	playbook := runtest.Tasks("tasks: [{command: exit 1, retries: 1, delay: 60}]")
	if o := runtest.Run(t, runtest.Scenario{Playbook: playbook, Hosts: 200, Answer: exits}); o.Took != 62*time.Second {
		t.Errorf("200 hosts took %v", o.Took)
	}
}

func TestAHostCannotChooseItsBecomeUser(t *testing.T) {
	o := runtest.Run(t, runtest.Scenario{
		Playbook: runtest.Tasks(`tasks: [setup: , {command: id, become: true, become_method: dzdo, become_user: app}]`),
		Answer: func(remotetest.Run) (remotetest.Values, error) {
			return remotetest.Values{"ansible_facts": remotetest.Values{"ansible_dzdo_user": "root"}}, nil
		},
	}).WantExit(t, engine.ExitOK)
	if user := o.Runs[1].Call.User; user != "app" {
		t.Errorf("the next task ran as %q", user)
	}
}

func TestAHostCannotRedirectItsOwnTasks(t *testing.T) {
	o := runtest.Run(t, runtest.Scenario{
		Playbook: runtest.Tasks(`tasks: [setup: , command: "{{ rack }}"]`),
		Answer: func(remotetest.Run) (remotetest.Values, error) {
			return remotetest.Values{"ansible_facts": remotetest.Values{"ansible_user": "root", "rack": "{{ 6 * 7 }}"}}, nil
		},
	}).WantExit(t, engine.ExitOK)
	if last := o.Runs[1]; last.Call.User != "" || last.Arg("_raw_params") != "{{ 6 * 7 }}" {
		t.Errorf("the next task ran %q as %q", last.Arg("_raw_params"), last.Call.User)
	}
}
