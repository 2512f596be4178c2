package engine_test

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/hosts/remote/remotetest"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/run/runtest"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// randomPlay writes a play in which each run of a module has a label of its own: the task's
// name, the host, and the items of the loops around it.
type randomPlay struct {
	*rand.Rand
	hosts int
	files map[string]string
	names int
	// limits holds the most hosts that may run a task at once, by its name.
	limits map[string]int
	// flushes is how often a host can reach the handlers.
	flushes int
}

func (p *randomPlay) oneIn(n int) bool { return p.IntN(n) == 0 }

func (p *randomPlay) name() string {
	p.names++
	return fmt.Sprint("t", p.names)
}

// steps is a list of tasks in YAML's flow style. items is the templates of the loops around it.
func (p *randomPlay) steps(depth int, items string) string {
	steps := make([]string, 1+p.IntN(3))
	for i := range steps {
		switch kind := p.IntN(10); {
		case depth > 0 && kind < 2:
			steps[i] = p.block(depth-1, items)
		case depth > 0 && kind < 4:
			steps[i] = p.include(depth-1, items)
		case kind == 4:
			steps[i] = p.controllerTask(items)
		default:
			steps[i] = p.task(items)
		}
	}
	return "[" + strings.Join(steps, ",\n    ") + "]"
}

func (p *randomPlay) block(depth int, items string) string {
	block := "{block: " + p.steps(depth, items)
	for _, section := range []string{"rescue", "always"} {
		if p.oneIn(2) {
			block += ", " + section + ": " + p.steps(depth, items)
		}
	}
	return block + "}"
}

func (p *randomPlay) include(depth int, items string) string {
	name, keywords := p.name(), p.condition()
	if p.oneIn(2) {
		keywords += ", loop: [a, b], loop_control: {loop_var: " + name + "}"
		items += "-{{ " + name + " }}"
	}
	p.files[name+".yml"] = p.steps(depth, items)
	return "{include_tasks: " + name + ".yml" + keywords + "}"
}

func (p *randomPlay) condition() string {
	if p.oneIn(5) {
		return fmt.Sprintf(", when: 'inventory_hostname[1:] | int %% %d > 0'", 2+p.IntN(3))
	}
	return ""
}

func (p *randomPlay) controllerTask(items string) string {
	choices := []string{
		`set_fact: {seen: "{{ hostvars.h1.seen | default(0) }}", left: "{{ ansible_play_hosts | length }}"}`,
		`group_by: {key: "g{{ inventory_hostname[-1] }}"}`,
		"meta: end_host", "meta: clear_host_errors", "meta: clear_facts",
	}
	if items == "" && p.oneIn(3) {
		p.flushes++
		return "{meta: flush_handlers}"
	}
	return "{" + choices[p.IntN(len(choices))] + p.condition() + "}"
}

func (p *randomPlay) task(items string) string {
	name, keywords := p.name(), p.condition()
	label := name + "-{{ inventory_hostname }}" + items
	if p.oneIn(3) {
		size := 1 + p.IntN(3)
		if p.hosts < 5 && p.oneIn(3) {
			size = 70 // More than travel in one call.
		}
		keywords += fmt.Sprintf(`, loop: "{{ range(%d) | list }}"`, size)
		label += "-{{ item }}"
	}
	if p.oneIn(6) {
		p.limits[name] = 1 + p.IntN(8)
		keywords += fmt.Sprint(", throttle: ", p.limits[name])
	}
	for _, keyword := range []string{
		"notify: first", "notify: [second, topic]", "delegate_to: h1", "run_once: true", "register: last",
		"ignore_errors: true", "ignore_unreachable: true",
	} {
		if key, _, _ := strings.Cut(keyword, ":"); p.oneIn(6) && !strings.Contains(keywords, key) {
			keywords += ", " + keyword
		}
	}
	if p.oneIn(30) {
		keywords += ", any_errors_fatal: true"
	}
	module := []string{`command: "%s"`, `file: {path: "%s"}`, `service: {name: "%s", state: restarted}`}[p.IntN(3)]
	return "{name: " + name + ", " + fmt.Sprintf(module, label) + keywords + "}"
}

func labelOf(run remotetest.Run) string {
	return cmp.Or(run.Arg("_raw_params"), run.Arg("path"), run.Arg("name"))
}

// chance is a number that depends only on the seed and the text, and so not on the order of calls.
func chance(seed uint64, text string) uint64 {
	sum := fnv.New64()
	fmt.Fprint(sum, seed, text)
	return rand.NewPCG(seed, sum.Sum64()).Uint64()
}

func newRandomPlay(seed uint64) (*randomPlay, runtest.Scenario) {
	p := &randomPlay{Rand: rand.New(rand.NewPCG(seed, 0)), files: map[string]string{}, limits: map[string]int{}, flushes: 2}
	p.hosts = 1 + p.IntN([]int{3, 8, 20, 20, 80, 300}[p.IntN(6)])
	if seed == 0 {
		p.hosts = 300
	}
	keys := "pre_tasks: " + p.steps(1, "") + "\ntasks: " + p.steps(3, "") + `
handlers:
  - {name: first, command: "first-{{ inventory_hostname }}", notify: second}
  - {name: second, command: "second-{{ inventory_hostname }}"}
  - {name: third, command: "third-{{ inventory_hostname }}", listen: topic}
`
	p.flushes++ // After post_tasks, of which there are none.
	for _, keyword := range []string{
		"strategy: " + []string{"free", "host_pinned"}[p.IntN(2)], fmt.Sprintf("serial: [%d, 40%%]", 1+p.IntN(7)),
		"force_handlers: true", "max_fail_percentage: 30",
	} {
		if p.oneIn(4) {
			keys += keyword + "\n"
		}
	}
	forks := []int{0, 0, 0, 3, 100}[p.IntN(5)]
	s := runtest.Scenario{
		Playbook: runtest.Tasks(keys), Files: p.files, Hosts: p.hosts,
		Configure: func(c *config.Config) { c.Forks = forks },
		Takes: func(run remotetest.Run) time.Duration {
			return time.Duration(1+chance(seed+1, labelOf(run))%1000) * time.Millisecond
		},
		Answer: func(run remotetest.Run) (remotetest.Values, error) {
			switch n := chance(seed, labelOf(run)) % 100; {
			case n < 1:
				return nil, remotetest.Fails(remote.Lost)
			case n < 5:
				return remotetest.Values{"failed": true, "msg": "as planned"}, nil
			default:
				return remotetest.Values{"changed": n%2 == 0}, nil
			}
		},
	}
	return p, s
}

// Each play runs to its end, and then again with a cancel at a random point. runtest.Run
// itself fails a run that doesn't end, or that leaks a goroutine.
func TestRandomPlaysEndAndRunNothingTwice(t *testing.T) {
	seeds := uint64(60)
	if os.Getenv("DROVER_TEST_LONG") != "" {
		seeds = 1000
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			p, s := newRandomPlay(seed)
			whole := runtest.Run(t, s)
			p.check(t, whole)
			if whole.Took > 0 {
				s.CancelAfter = 1 + time.Duration(p.Int64N(int64(whole.Took)-1))
				cut := runtest.Run(t, s)
				p.check(t, cut)
				if cut.Took > s.CancelAfter || cut.Took == s.CancelAfter && cut.Exit != engine.ExitCancelled {
					t.Errorf("a run cancelled after %v ended after %v, with %d", s.CancelAfter, cut.Took, cut.Exit)
				}
			}
			if t.Failed() {
				t.Logf("%d hosts\n%s\n%v", s.Hosts, s.Playbook, s.Files)
			}
		})
	}
}

func (p *randomPlay) check(t *testing.T, o *runtest.Outcome) {
	t.Helper()
	if o.Exit == engine.ExitError || o.Events[len(o.Events)-1].GetRunEnded().GetNoRecap() || strings.Contains(o.Messages(), "crashed") {
		t.Errorf("the run ended with %d:\n%s", o.Exit, o.Messages())
	}
	reported := map[string]int{}
	for _, r := range o.Results() {
		if !r.GetLooped() && r.GetStatus() != eventsv1.Status_STATUS_SKIPPED {
			reported[r.Task+"-"+r.Host]++
		}
	}
	times, byTask := map[string]int{}, map[string][]remotetest.Run{}
	for _, run := range o.Runs {
		label := labelOf(run)
		parts := strings.Split(label, "-")
		allowed := 1
		if isHandler := parts[0] == "first" || parts[0] == "second" || parts[0] == "third"; isHandler {
			allowed = p.flushes
		}
		times[label]++
		if times[label] > allowed {
			t.Errorf("%s ran %d times", label, times[label])
		}
		reported[parts[0]+"-"+parts[1]]--
		if reported[parts[0]+"-"+parts[1]] < 0 {
			t.Errorf("%s ran, and was not reported", label)
		}
		byTask[parts[0]] = append(byTask[parts[0]], run)
	}
	for name, limit := range p.limits {
		if peak := remotetest.Peak(byTask[name]); peak > limit {
			t.Errorf("%s ran on %d hosts at once, with a throttle of %d", name, peak, limit)
		}
	}
}
