package strategy

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/inventory"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/vars"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/py/pyglob"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// ErrStopped says that failures have ended the playbook. They have been reported.
var ErrStopped = errors.New("no hosts are left")

// RefusedError says that a play, or a file that it includes, can't run as it is written.
type RefusedError struct{ error }

func (e *RefusedError) Unwrap() error { return e.error }

// play is a play with its keywords rendered.
type play struct {
	*Run
	index  int // Among the run's plays.
	source *playbook.Play
	vars   *vars.Play
	hosts  []string
	// patterns is the hosts keyword, and asked what vars_prompt has asked, for callbacks.
	patterns []string
	asked    []playbook.Prompt

	title               string
	free, forceHandlers bool
	check               bool    // As the play is announced.
	pinned              bool    // A host keeps its fork to the end of the play.
	serial              bool    // The play sets the size of its batches.
	maxFailures         float64 // A percentage; negative if there is none.
	gather              *playbook.Task
	gatherOnlyMissing   bool
	sections            [][]playbook.Step
	// start is the id of the task that --start-at-task names, if it is in this play.
	start string
	ended bool
	moves moves
	// clearedMoves is how many moves there were at the last clear_host_errors.
	clearedMoves int
	// present is ansible_play_hosts as it stood after presentMoves moves.
	present      *vars.HostList
	presentMoves int
	// hostsChanged says that ansible_play_hosts and its kin are out of date.
	hostsChanged bool
}

// Play runs one play of the playbook at path.
func (r *Run) Play(ctx context.Context, path string, source *playbook.Play) error {
	step := r.playStep(r.plays, "play", 0)
	if r.Journal.Rehearsing() && !step.Replayed() {
		return ErrStopped
	}
	heading := step.Bind(ctx)
	prompted, asked, err := r.askVars(heading, source, step)
	if err != nil {
		return err
	}
	p := &play{Run: r, index: r.plays, source: source, vars: r.Store.Play(source, prompted), asked: asked}
	r.plays++
	if p.hosts, err = Hosts(heading, r.Store, p.vars, source); err != nil {
		return err
	}
	p.hosts = inEarlierOrder(step, p.hosts)
	r.Journal.Play(p.index, p.hosts)
	p.publishStart()
	k, err := keywords(heading, r.Store, p.vars)
	if err != nil {
		return err
	}
	p.title = vars.Title(k.Renderer, source.Title())
	if !value.IsRaw(source.Title()) {
		r.Events.Public(p.title)
	}
	if r.Events.WantsDetail() {
		p.patterns = flatten(k.List(source.Hosts))
	}
	shown := *k // A check_mode that needs a host's variables is its tasks' to render.
	p.check = shown.Bool(source.CheckMode, p.Check)
	if len(p.hosts) == 0 {
		step.End(false)
		p.announce(path, nil, nil)
		return nil
	}
	if err := p.prepare(k); err != nil {
		return &RefusedError{err}
	}
	sizes, err := p.batchSizes(k)
	if err != nil {
		return err
	}
	step.End(false)
	return p.runBatches(ctx, path, sizes)
}

func (p *play) runBatches(ctx context.Context, path string, sizes []int) error {
	for n, rest := 0, p.hosts; len(rest) > 0 && !p.ended; n++ {
		var names, later []string
		names, rest = p.nextBatch(n, sizes[min(n, len(sizes)-1)], rest)
		if len(names) == 0 {
			continue // Its hosts have left the inventory since the run was stopped.
		}
		if len(names)+len(rest) == len(p.hosts) {
			later = rest
		}
		p.announce(path, names, later)
		if err := p.runBatch(ctx, names); err != nil {
			for _, name := range rest {
				p.record(name).waiting = true
			}
			return err
		}
	}
	return nil
}

func keywords(ctx context.Context, store *vars.Store, play *vars.Play) (*vars.Keywords, error) {
	scope, err := play.Scope(ctx, nil, nil, nil)
	if err != nil {
		return nil, err
	}
	return &vars.Keywords{Renderer: store.Env.Renderer(ctx, scope)}, nil
}

// Hosts returns the names of a play's hosts, in the order in which it takes them.
func Hosts(ctx context.Context, store *vars.Store, variables *vars.Play, source *playbook.Play) ([]string, error) {
	k, err := keywords(ctx, store, variables)
	if err != nil {
		return nil, err
	}
	patterns, order := flatten(k.List(source.Hosts)), k.Text(source.Order, "inventory")
	if k.Err != nil {
		return nil, k.Err
	}
	hosts, err := store.Inventory.Match(patterns...)
	if err != nil {
		return nil, diag.At(source.Hosts.Pos, err)
	}
	names := inventory.Names(hosts)
	switch order {
	case "inventory", "reverse_inventory":
	case "sorted", "reverse_sorted":
		slices.Sort(names)
	case "shuffle":
		rand.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	default:
		return nil, diag.Errorf(source.Order.Pos, "'%s' is not an order", order).
			WithHint("use inventory, reverse_inventory, sorted, reverse_sorted or shuffle")
	}
	if strings.HasPrefix(order, "reverse_") {
		slices.Reverse(names)
	}
	return names, nil
}

func flatten(items []value.Value) []string {
	var texts []string
	for _, item := range items {
		if inner, isList := value.Sequence(item); isList {
			texts = append(texts, flatten(inner)...)
		} else {
			texts = append(texts, value.Str(item))
		}
	}
	return texts
}

func (p *play) announce(path string, hosts, later []string) {
	p.played = true
	p.playsBegun = p.plays
	started := &eventsv1.PlayStarted{Name: p.title, Playbook: path, Hosts: slices.Clone(hosts), LaterHosts: slices.Clone(later), Check: p.check}
	started.Detail = p.detail()
	p.asked = nil // A further batch asks nothing.
	p.Events.Send(&eventsv1.Event{Kind: &eventsv1.Event_PlayStarted{PlayStarted: started}})
}

func (p *play) prepare(k *vars.Keywords) error {
	source := p.source
	switch name := config.ShortName(k.Text(source.Strategy, p.Config.Strategy)); name {
	case "linear":
	case "free", "host_pinned":
		p.free, p.pinned = true, name == "host_pinned"
	default:
		return cmp.Or(source.Refusal(), error(diag.Errorf(source.Strategy.Pos, "the strategy '%s' is not supported", name).WithHint("use linear, free or host_pinned")))
	}
	p.forceHandlers = k.Bool(source.ForceHandlers, p.Config.ForceHandlers)
	p.maxFailures = k.Number(source.MaxFailPercentage, -1)
	if p.free && p.maxFailures >= 0 {
		p.Events.Warn(source.MaxFailPercentage.Pos, "max_fail_percentage has no effect under the free strategy")
	}
	gathering, err := p.Loader.Filter([]playbook.Step{source.Gather}, p.Tags)
	if len(gathering) > 0 && k.Bool(source.GatherFacts, p.Config.Gathering != "explicit") {
		p.gather, p.gatherOnlyMissing = source.Gather, p.Config.Gathering == "smart"
	}
	err = errors.Join(k.Err, err, p.Loader.Preflight(source, p.Tags))
	for _, steps := range [][]playbook.Step{source.PreTasks, slices.Concat(source.Roles, source.Tasks), source.PostTasks} {
		selected, problem := p.Loader.Filter(steps, p.Tags)
		p.sections, err = append(p.sections, selected), errors.Join(err, problem)
	}
	if p.StartAt != "" {
		p.findStart()
	}
	return err
}

func (p *play) findStart() {
	for t := range playbook.Tasks(p.sections...) {
		title := value.Str(t.Title())
		if slices.ContainsFunc([]string{title, t.Label(title)}, func(name string) bool { return name == p.StartAt || pyglob.Match(p.StartAt, name) }) {
			p.start = t.ID
			p.StartAt = ""
			return
		}
	}
	p.gather, p.sections = nil, nil
}

// batchSizes reads serial. The last size repeats.
func (p *play) batchSizes(k *vars.Keywords) ([]int, error) {
	serial, total := p.source.Serial, len(p.hosts)
	var sizes []int
	for _, item := range k.List(serial) {
		size := k.Number(playbook.Setting{Value: item, Pos: serial.Pos}, 0)
		if strings.HasSuffix(value.Str(item), "%") {
			size = max(1, size/100*float64(total))
		}
		p.serial = p.serial || size >= 1
		if size < 1 {
			size = float64(total)
		}
		sizes = append(sizes, int(min(size, float64(total))))
	}
	if len(sizes) == 0 {
		sizes = []int{total}
	}
	return sizes, k.Err
}

func (p *play) alive(hosts []string) []string {
	return slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return p.record(host).out() })
}
