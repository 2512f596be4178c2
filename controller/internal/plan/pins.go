package plan

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/run"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/run/journal"
	"github.com/drover-project/drover/controller/internal/run/task"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// These lookups are not pinned, since they read only the run's variables, or its copy of the project.
var (
	variableLookups = []string{
		"config", "dict", "indexed_items", "inventory_hostnames", "items", "list", "nested", "sequence", "subelements", "together", "varnames", "vars",
	}
	fileLookups = []string{"csvfile", "file", "fileglob", "first_found", "ini", "template", "unvault"}
)

// pins holds the values that would differ from run to run. While a plan is made it records them, and later it gives them back.
type pins struct {
	folder
	recording bool
	started   time.Time

	mu     sync.Mutex
	values map[string]*controllerv1.PinnedValue
	asked  map[string]int
}

// newPins records if there is no plan yet.
func newPins(dir folder, plan *controllerv1.Predictions) *pins {
	p := &pins{folder: dir, recording: plan == nil, values: plan.GetValues(), asked: map[string]int{}}
	if p.recording {
		p.values = map[string]*controllerv1.PinnedValue{}
	}
	started, _ := p.pin(p.next("start"), func() (jinja.Drawn, error) { return jinja.Drawn{Value: value.Date{Time: time.Now()}}, nil })
	date, _ := started.Value.(value.Date)
	p.started = date.Time
	return p
}

// oversee runs a spec under an overseer, with these pins.
func (p *pins) oversee(ctx context.Context, spec *run.Spec, rt run.Runtime, overseer task.Overseer) int {
	connect := rt.Connect
	rt.Connect = func(dir string) (remote.Fleet, func()) {
		hosts, disconnect := connect(dir)
		return overseenFleet{hosts}, disconnect
	}
	rt.Deps.Overseer = overseer
	rt.Deps.Prompter = pinnedPrompter{p, rt.Deps.Prompter}
	return run.Execute(jinja.WithPinner(ctx, pinner{pins: p}), spec, rt)
}

// next names the next value of those that the parts describe.
func (p *pins) next(parts ...any) string {
	name := p.name(parts...)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.asked[name]++
	return stepName(name, p.asked[name])
}

// recall gives a value of the plan.
func (p *pins) recall(name string) (jinja.Drawn, bool) {
	if p.recording || p.values[name] == nil {
		return jinja.Drawn{}, false
	}
	v := mapText(journal.Decode(string(p.values[name].GetEncoded())), p.restore)
	return jinja.Drawn{Value: v, Secret: p.values[name].GetSecret()}, true
}

// record leaves out a value that has no stored form. A step that it then changes is refused.
func (p *pins) record(name string, drawn jinja.Drawn) {
	if !p.recording {
		return
	}
	if encoded, exact := journal.Encode(mapText(drawn.Value, p.hide)); exact {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.values[name] = &controllerv1.PinnedValue{Encoded: []byte(encoded), Secret: drawn.Secret}
	}
}

func (p *pins) pin(name string, live func() (jinja.Drawn, error)) (jinja.Drawn, error) {
	if drawn, ok := p.recall(name); ok {
		return drawn, nil
	}
	drawn, err := live()
	if err == nil {
		p.record(name, drawn)
	}
	return drawn, err
}

// mapText gives v with change applied to each string in it.
func mapText(v value.Value, change func(string) string) value.Value {
	switch v := v.(type) {
	case string:
		return change(v)
	case *value.List:
		mapped := value.NewList()
		for _, item := range v.Items() {
			mapped.Append(mapText(item, change))
		}
		return mapped
	case *value.Dict:
		mapped := value.NewDict(v.Len())
		for key, item := range v.All() {
			mapped.Set(key, mapText(item, change))
		}
		return mapped
	}
	return v
}

// pinner is the jinja.Pinner of one job or, with no job, of all that is rendered between jobs.
type pinner struct {
	*pins
	job string
	// readsFile, if set, hears of each lookup in the controller's files.
	readsFile func()
}

func (p pinner) Started() time.Time { return p.started }

func (p pinner) Pin(d jinja.Draw, live func() (jinja.Drawn, error)) (jinja.Drawn, error) {
	name := strings.TrimPrefix(strings.TrimPrefix(d.Name, "ansible.builtin."), "ansible.legacy.")
	switch {
	case d.Lookup && slices.Contains(variableLookups, name):
		return live()
	case d.Lookup && slices.Contains(fileLookups, name):
		if p.readsFile != nil {
			p.readsFile()
		}
		return live()
	}
	arguments := value.Repr(value.Tuple{d.Input, value.Tuple(d.Args), d.Kwargs.Clone()})
	return p.pin(p.next(p.job, name, d.Pos(), arguments), live)
}

// pinnedPrompter asks for a play's vars_prompt once, when the plan is made. A pause waits only in the real run.
type pinnedPrompter struct {
	*pins
	person engine.Prompter
}

func (p pinnedPrompter) Ask(ctx context.Context, prompt *eventsv1.Prompt) (string, error) {
	drawn, err := p.pin(p.next("prompt", prompt.GetText()), func() (jinja.Drawn, error) {
		answer, err := p.person.Ask(ctx, prompt)
		if errors.Is(err, engine.ErrNobodyToAsk) {
			return jinja.Drawn{}, nil
		}
		return jinja.Drawn{Value: answer}, err
	})
	answer, answered := drawn.Value.(string)
	if err == nil && !answered {
		err = engine.ErrNobodyToAsk
	}
	return answer, err
}

type nobody struct{}

func (nobody) Ask(context.Context, *eventsv1.Prompt) (string, error) {
	return "", engine.ErrNobodyToAsk
}

// factsName names what a job's call gathers.
func (p *pins) factsName(job string, call *remote.Call) string {
	return p.next(job, call.Module, string(call.Args))
}

// plannedFacts gives the result that gathering had in the plan, or nil.
func (p *pins) plannedFacts(name string) *value.Dict {
	drawn, _ := p.recall(name)
	result, _ := drawn.Value.(*value.Dict)
	return result
}

func replyOf(result *value.Dict) (*remote.Reply, error) {
	encoded, err := value.ToJSON(result)
	return &remote.Reply{Result: encoded}, err
}
