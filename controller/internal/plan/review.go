package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/controller/internal/lang/secret"
	"github.com/drover-project/drover/controller/internal/run/emit"
	"github.com/drover-project/drover/controller/internal/run/task"
	"github.com/drover-project/drover/controller/internal/ui/report"
	"github.com/drover-project/drover/plugins/spec"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

const diffContext = 3

// review gathers what people see of a plan. It takes that from the events, in which secrets are masked.
type review struct {
	// secrets are masked in the predictor's own words.
	secrets *secret.Set

	mu      sync.Mutex
	hosts   map[string]bool
	started map[uint32]*eventsv1.TaskStarted
	// awaited has the reason, if any, for each result that is to be listed when it comes.
	awaited map[hostTask]string
	tasks   []*listedTask
	byText  map[string]*listedTask
	// turns counts the entries of each host in each task.
	turns map[hostTask]int
}

type hostTask struct {
	host string
	task uint32
}

type listedTask struct {
	*controllerv1.PlannedTask
	id uint32
	// turn keeps a loop's items in order. It is the latest at which any of the hosts came to the entry.
	turn int
}

func newReview() *review {
	return &review{
		hosts: map[string]bool{}, started: map[uint32]*eventsv1.TaskStarted{}, awaited: map[hostTask]string{}, byText: map[string]*listedTask{},
		turns: map[hostTask]int{},
	}
}

// note does nothing for a nil review. It lists the step that has just ended: with its next result or, if it may have none, at once.
func (r *review) note(job task.Job, unpredicted string, atOnce bool) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	at := hostTask{job.Host.Name, job.ID}
	if atOnce {
		r.list(at, unpredicted, nil)
	} else {
		r.awaited[at] = unpredicted
	}
}

func (r *review) see(e *eventsv1.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, host := range e.GetPlayStarted().GetHosts() {
		r.hosts[host] = true
	}
	if started := e.GetTaskStarted(); started != nil {
		r.started[e.GetTask()] = proto.CloneOf(started)
	}
	at := hostTask{e.GetHost(), e.GetTask()}
	if unpredicted, awaited := r.awaited[at]; awaited && e.GetResult() != nil {
		delete(r.awaited, at)
		r.list(at, unpredicted, e.GetResult())
	}
}

func (r *review) list(at hostTask, unpredicted string, result *eventsv1.Result) {
	started := r.started[at.task]
	t := &controllerv1.PlannedTask{
		Name: started.GetName(), Action: started.GetAction(), Position: proto.CloneOf(started.GetPosition()),
		DelegatedTo: result.GetDelegatedTo(), Unpredicted: emit.Valid(r.secrets.Mask(unpredicted)),
	}
	if result != nil && result.Item != nil {
		t.Item = new(result.GetItem())
	}
	// Hosts share an entry if all that differs is their own name, outside the content of a file.
	shared := proto.CloneOf(t)
	var own, common strings.Builder
	for _, d := range result.GetDiffs() {
		unified := emit.Valid(report.Unified(d, diffContext))
		own.WriteString(unified)
		common.WriteString(withAnyHost(unified, at.host))
	}
	t.Diff = own.String()
	shared.Diff = common.String()
	if t.GetDiff() == "" {
		t.Args = emit.Valid(strings.Replace(string(result.GetArgs()), `"`+spec.FreeFormArg+`":`, `"cmd":`, 1))
	}
	if result.GetNoLog() {
		t.Args = `{"censored":"hidden by no_log"}`
	}
	shared.Args = report.AnyHostIn(t.GetArgs(), at.host)
	shared.Unpredicted = report.AnyHostIn(t.GetUnpredicted(), at.host)
	text, _ := proto.MarshalOptions{Deterministic: true}.Marshal(shared) // Its strings are valid.
	listed := r.byText[string(text)]
	switch {
	case listed == nil:
		listed = &listedTask{PlannedTask: t, id: at.task}
		r.byText[string(text)] = listed
		r.tasks = append(r.tasks, listed)
	case listed.GetDiff() != t.GetDiff() || listed.GetArgs() != t.GetArgs() || listed.GetUnpredicted() != t.GetUnpredicted():
		shared.Hosts = listed.GetHosts()
		listed.PlannedTask = shared
	}
	listed.Hosts = append(listed.Hosts, at.host)
	r.turns[at]++
	listed.turn = max(listed.turn, r.turns[at])
}

func (r *review) finish() *controllerv1.Review {
	review := &controllerv1.Review{Hosts: slices.Sorted(maps.Keys(r.hosts))}
	for _, listed := range r.tasks {
		slices.Sort(listed.Hosts)
		listed.Hosts = slices.Compact(listed.GetHosts())
	}
	// The order does not depend on which host answered first.
	slices.SortStableFunc(r.tasks, func(a, b *listedTask) int {
		return cmp.Or(cmp.Compare(a.id, b.id), cmp.Compare(a.turn, b.turn), cmp.Compare(a.GetHosts()[0], b.GetHosts()[0]))
	})
	for _, listed := range r.tasks {
		review.Tasks = append(review.Tasks, listed.PlannedTask)
	}
	return review
}

// withAnyHost also covers a diff of a file's attributes, which has no headers, and gives the path on a line of its own.
func withAnyHost(unified, host string) string {
	if !strings.HasPrefix(unified, "--- before\n+++ after\n") {
		return report.WithAnyHost(unified, host)
	}
	lines := strings.SplitAfter(unified, "\n")
	for i, line := range lines {
		if strings.HasPrefix(line, `     "path": `) {
			lines[i] = report.AnyHostIn(line, host)
		}
	}
	return strings.Join(lines, "")
}
