// Package runtest runs playbooks through the whole engine, on a fake fleet and a fake clock.
package runtest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/remote/remotetest"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/inventory"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/run/journal"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// Scenario is a project, and the hosts to run it on. Only Playbook has to be set.
type Scenario struct {
	Playbook string
	// Files holds further files, by their path beside the playbook.
	Files map[string]string
	// Hosts is the size of the inventory, whose hosts are h1, h2 and so on. The default is one.
	Hosts int
	// Takes and Answer are those of the remotetest.Fleet. By default each module takes a second.
	Takes  func(remotetest.Run) time.Duration
	Answer func(remotetest.Run) (remotetest.Values, error)

	Options   engine.Options
	Configure func(*config.Config)
	// Typed holds the answers to prompts, in order. After the last there is nobody to ask.
	Typed []string
	// CancelAfter, if set, cancels the run then.
	CancelAfter time.Duration
	// After, if set, is the run to resume, in its folder and with Choices.
	After   *Outcome
	Choices *controllerv1.Resume
}

// Outcome is all that a run did.
type Outcome struct {
	Exit    int
	Events  []*eventsv1.Event
	Runs    []remotetest.Run
	Took    time.Duration // By the fake clock.
	Dir     string        // The playbook's folder.
	Journal Records
}

// Records is a journal.Store in memory.
type Records []byte

// Append implements journal.Store.
func (r *Records) Append(records []byte) error {
	*r = append(*r, records...)
	return nil
}

// Discard implements journal.Store.
func (r *Records) Discard() { *r = nil }

// Tasks makes a playbook of one play on all hosts, with no facts, from the rest of the play's keys.
func Tasks(keys string) string {
	return "- hosts: all\n  gather_facts: false\n  " + strings.ReplaceAll(strings.TrimSpace(keys), "\n", "\n  ") + "\n"
}

// Run runs the scenario. The test fails if the run never ends, or leaves a goroutine behind.
func Run(t *testing.T, s Scenario) *Outcome {
	t.Helper()
	o := &Outcome{}
	if s.After == nil {
		o.Dir = t.TempDir()
	} else {
		o.Dir = s.After.Dir
	}
	s.write(t, o.Dir)
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if s.CancelAfter > 0 {
			defer time.AfterFunc(s.CancelAfter, cancel).Stop()
		}
		fleet := &remotetest.Fleet{Takes: s.Takes, Answer: s.Answer}
		if s.Takes == nil {
			fleet.Takes = func(remotetest.Run) time.Duration { return time.Second }
		}
		deps := s.open(t, o.Dir)
		deps.Fleet = fleet
		deps.Journal = s.journal(t, o)
		deps.Reopen = func() (*source.Loader, *inventory.Inventory, error) {
			again := s.open(t, o.Dir)
			return again.Files, again.Inventory, nil
		}
		deps.Events = func(event *eventsv1.Event) { o.Events = append(o.Events, event) }
		s.Options.Playbooks = []string{filepath.Join(o.Dir, "play.yml")}
		start := time.Now()
		o.Exit = engine.Run(ctx, s.Options, deps)
		o.Took = time.Since(start)
		o.Runs = fleet.Runs()
	})
	return o
}

func (s Scenario) journal(t *testing.T, o *Outcome) *journal.Journal {
	if s.After == nil {
		return journal.New("run", &o.Journal, nil)
	}
	o.Journal = slices.Clone(s.After.Journal)
	j, err := journal.Resume("run", &o.Journal, s.After.Journal, s.Choices)
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func (s Scenario) write(t *testing.T, dir string) {
	files := map[string]string{"play.yml": s.Playbook, "inventory": fmt.Sprintf("h[1:%d]\n", cmp.Or(s.Hosts, 1))}
	maps.Copy(files, s.Files)
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

func (s Scenario) open(t *testing.T, dir string) engine.Deps {
	settings := config.Default()
	if s.Configure != nil {
		s.Configure(settings)
	}
	files := source.NewLoader(source.Options{Config: settings})
	options := inventory.Options{Sources: []string{filepath.Join(dir, "inventory")}, Config: settings, Loader: files}
	hosts, err := inventory.Load(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	return engine.Deps{Config: settings, Files: files, Inventory: hosts, Prompter: &typist{s.Typed}}
}

type typist struct{ answers []string }

func (p *typist) Ask(context.Context, *eventsv1.Prompt) (string, error) {
	if len(p.answers) == 0 {
		return "", engine.ErrNobodyToAsk
	}
	answer := p.answers[0]
	p.answers = p.answers[1:]
	return answer, nil
}

// Result is a result's event, with the names of its host and task.
type Result struct {
	Host, Task string
	*eventsv1.Result
}

// Word is the status in lower case, such as "changed".
func (r Result) Word() string {
	return strings.ToLower(strings.TrimPrefix(r.GetStatus().String(), "STATUS_"))
}

// Value is one of the return values that the event carries.
func (r Result) Value(key string) any {
	var values map[string]any
	_ = json.Unmarshal(r.GetValues(), &values) // An event with none has no such key.
	return values[key]
}

// Results returns the results of tasks and of their items, in order.
func (o *Outcome) Results() []Result {
	var results []Result
	names := map[uint32]string{}
	for _, event := range o.Events {
		if started := event.GetTaskStarted(); started != nil {
			names[event.GetTask()] = started.GetName()
		} else if result := event.GetResult(); result != nil {
			results = append(results, Result{event.GetHost(), names[event.GetTask()], result})
		}
	}
	return results
}

// Commands joins the free-form text of what ran on a host, in order, with spaces.
func (o *Outcome) Commands(host string) string {
	var lines []string
	for _, run := range o.Runs {
		if run.Host == host {
			lines = append(lines, run.Arg("_raw_params"))
		}
	}
	return strings.Join(lines, " ")
}

// RunsOf returns the runs that pass a test.
func (o *Outcome) RunsOf(test func(remotetest.Run) bool) []remotetest.Run {
	return slices.DeleteFunc(slices.Clone(o.Runs), func(run remotetest.Run) bool { return !test(run) })
}

// Messages is the text of the run's failures, errors and warnings, one a line.
func (o *Outcome) Messages() string {
	var text strings.Builder
	for _, event := range o.Events {
		notice := event.GetNotice()
		if line := cmp.Or(event.GetResult().GetFailure().GetMessage(), notice.GetFailure().GetMessage(), notice.GetText()); line != "" {
			fmt.Fprintln(&text, event.GetHost(), line)
		}
	}
	return text.String()
}

// WantExit ends the test unless the run had that exit code.
func (o *Outcome) WantExit(t *testing.T, code int) *Outcome {
	t.Helper()
	if o.Exit != code {
		t.Fatalf("the exit code is %d, not %d:\n%s", o.Exit, code, o.Messages())
	}
	return o
}
