package engine_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/hosts/remote/remotetest"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/run/runtest"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// effects lists what has taken effect on each host, in order.
type effects struct {
	mu     sync.Mutex
	byHost map[string][]string
}

func (e *effects) add(run remotetest.Run) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.byHost == nil {
		e.byHost = map[string][]string{}
	}
	host := strings.Split(labelOf(run), "-")[1] // The one that the task is for, wherever it is delegated.
	e.byHost[host] = append(e.byHost[host], labelOf(run))
}

// A cancel stops the fake fleet's runs before they take effect, so a user who looks would have them run again.
var runUnknown = &controllerv1.Resume{RunUnknown: map[string]bool{"": true}}

// seen is a controller's task that reads how far other hosts have come.
var seen = regexp.MustCompile(`set_fact: \{seen.*?length \}\}"\}`)

// stoppable is a random play whose effects follow from its text and its seed alone.
type stoppable struct {
	*randomPlay
	scenario runtest.Scenario
	seed     uint64
	// planned has some runs always fail.
	planned bool
}

func newStoppable(seed uint64, replacements ...string) *stoppable {
	p, s := newRandomPlay(seed)
	s.Hosts = min(s.Hosts, 9)
	edit := func(text string) string {
		return strings.NewReplacer(replacements...).Replace(seen.ReplaceAllString(text, `set_fact: {seen: "{{ 1000 | random }}"}`))
	}
	s.Playbook = edit(s.Playbook)
	for name, text := range s.Files {
		s.Files[name] = edit(text)
	}
	return &stoppable{randomPlay: p, scenario: s, seed: seed}
}

// run has the run with the label failing fail, or lose its host.
func (p *stoppable) run(t *testing.T, s runtest.Scenario, into *effects, failing string) *runtest.Outcome {
	s.Choices = runUnknown
	s.Answer = func(run remotetest.Run) (remotetest.Values, error) {
		n := chance(p.seed, labelOf(run)) % 100
		switch {
		case labelOf(run) == failing && n%3 == 0:
			return nil, remotetest.Fails(remote.Lost)
		case labelOf(run) == failing || p.planned && n < 5:
			return remotetest.Values{"failed": true, "msg": "as planned"}, nil
		}
		into.add(run)
		return remotetest.Values{"changed": n%2 == 0}, nil
	}
	return runtest.Run(t, s)
}

func (p *stoppable) compare(t *testing.T, last *runtest.Outcome, got, want *effects) {
	t.Helper()
	if last.Exit != engine.ExitOK || len(last.Journal) > 0 {
		t.Errorf("the last resume ended with %d, and left %d bytes of journal:\n%s", last.Exit, len(last.Journal), last.Messages())
	}
	if diff := cmp.Diff(want.byHost, got.byHost); diff != "" {
		t.Errorf("the effects differ:\n%s", diff)
	}
	if t.Failed() {
		t.Logf("%d hosts\n%s\n%v", p.scenario.Hosts, p.scenario.Playbook, p.scenario.Files)
	}
}

func eachSeed(t *testing.T, test func(t *testing.T, seed uint64)) {
	seeds := uint64(50)
	if os.Getenv("DROVER_TEST_LONG") != "" {
		seeds = 600
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed+1), func(t *testing.T) { test(t, seed+1) })
	}
}

// Each play is cancelled up to three times, at random points. Where its failures are all rescued or ignored, it has some.
func TestCancelledRandomPlaysResumeToTheSameEffects(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed uint64) {
		p := newStoppable(seed, "meta: clear_host_errors", "meta: noop")
		p.planned = true
		want, got := &effects{}, &effects{}
		whole := p.run(t, p.scenario, want, "")
		if whole.Exit != engine.ExitOK {
			p.planned = false
			want = &effects{}
			whole = p.run(t, p.scenario, want, "")
		}
		s := p.scenario
		for stops := 1 + p.IntN(3); s.After == nil || s.After.Exit == engine.ExitCancelled; stops-- {
			s.CancelAfter = 0
			if stops > 0 {
				s.CancelAfter = 1 + time.Duration(p.Int64N(1+int64(whole.Took)/int64(stops)))
			}
			s.After = p.run(t, s, got, "")
		}
		p.compare(t, s.After, got, want)
	})
}

// One run of a module fails, once. The plays have nothing that would handle that, and so rightly change what runs.
func TestFailedRandomPlaysResumeToTheSameEffects(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed uint64) {
		p := newStoppable(seed, "meta: clear_host_errors", "meta: noop", "force_handlers: true", "", "range(2)", "range(1)",
			"range(3)", "range(1)", "range(70)", "range(1)", "], rescue: [", ", ", "], always: [", ", ",
			", ignore_errors: true", "", ", ignore_unreachable: true", "", ", run_once: true", "")
		want, got := &effects{}, &effects{}
		whole := p.run(t, p.scenario, want, "")
		if len(whole.Runs) == 0 {
			return
		}
		labels := make([]string, len(whole.Runs))
		for i, run := range whole.Runs {
			labels[i] = labelOf(run)
		}
		slices.Sort(labels)
		s := p.scenario
		s.After = p.run(t, s, got, labels[p.IntN(len(labels))])
		if s.After.Exit == engine.ExitOK {
			t.Fatal("the failure did not fail the run")
		}
		p.compare(t, p.run(t, s, got, ""), got, want)
	})
}
