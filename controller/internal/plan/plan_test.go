package plan

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/run"
	"github.com/drover-project/drover/controller/internal/run/engine"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

// fakeHosts would change something at every call.
type fakeHosts struct {
	remote.Fleet
	// old names a host whose agent knows nothing of plans, and down one that does not answer its first call.
	old, down string

	mu      sync.Mutex
	changed map[string]int
}

func (f *fakeHosts) Settle() []remote.Lockout { return nil }

func (f *fakeHosts) Run(_ context.Context, target remote.Target, call *remote.Call) (*remote.Reply, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if target.Name == f.down {
		f.down = ""
		return nil, &remote.Error{Host: target.Name, Class: remote.Transient, Err: os.ErrDeadlineExceeded}
	}
	if !call.Check {
		f.changed[target.Name]++
	}
	reply := &remote.Reply{Result: []byte(`{"changed": true}`)}
	if target.Name != f.old {
		reply.Findings = &modulev1.Findings{}
	}
	return reply, nil
}

func (f *fakeHosts) execute(t *testing.T, spec *run.Spec) (code int, planned *controllerv1.Planned, errs string) {
	f.changed = map[string]int{}
	code, planned = Execute(t.Context(), spec, run.Runtime{
		Config:  config.Default(),
		Connect: func(string) (remote.Fleet, func()) { return f, func() {} },
		Warn:    func(error) {},
		Deps:    engine.Deps{Events: func(e *eventsv1.Event) { errs += e.GetNotice().GetFailure().GetMessage() }},
	}, "/no/copy")
	return code, planned, errs
}

// planOf plans one task on 100 hosts, which is more than render at once, and gives the spec that asks for that and the one that applies it.
func planOf(t *testing.T) (planning, applying *run.Spec) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"site.yml": "- {hosts: all, gather_facts: false, strategy: free, tasks: [{user: {name: '{{ item }}', uid: '{{ 999 | random(seed=item) }}'}, loop: [a, b]}]}",
		"hosts":    "h[1:100]\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	planning = &run.Spec{Playbooks: []string{dir + "/site.yml"}, Inventory: []string{dir + "/hosts"}, Planning: &controllerv1.Planning{}}
	hosts := &fakeHosts{}
	code, planned, errs := hosts.execute(t, planning)
	tasks := planned.GetReview().GetTasks()
	if code != 0 || len(hosts.changed) > 0 || len(tasks) != 2 || len(tasks[1].GetHosts()) != 100 {
		t.Fatalf("planning gave %d, changed %v, and shows %v: %s", code, hosts.changed, tasks, errs)
	}
	applying = proto.CloneOf(planning)
	ToApply(applying, planned)
	return planning, applying
}

func TestAnOldAgentStopsAPlanAndItsApplyBeforeAnyChange(t *testing.T) {
	planning, applying := planOf(t)
	for _, spec := range []*run.Spec{planning, applying} {
		hosts := &fakeHosts{old: "h77"}
		code, planned, errs := hosts.execute(t, spec)
		if code == 0 || planned != nil || len(hosts.changed) > 0 || !strings.Contains(errs, "the agent of h77 is too old") {
			t.Errorf("%s gave %d, and changed %v: %s", run.Kind(spec), code, hosts.changed, errs)
		}
	}
}

func TestAHostThatCouldNotBeComparedIsLeftAlone(t *testing.T) {
	_, applying := planOf(t)
	hosts := &fakeHosts{down: "h5"}
	code, _, errs := hosts.execute(t, applying)
	if code != engine.ExitUnreachable || len(hosts.changed) != 99 || hosts.changed["h5"] != 0 || hosts.changed["h6"] != 2 {
		t.Errorf("apply gave %d, and changed %v: %s", code, hosts.changed, errs)
	}
}
