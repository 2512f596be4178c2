// Package check finds the faults in playbooks that show without touching a
// host, and says how each module and plugin would run.
package check

import (
	"cmp"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/content"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/controller/internal/run/emit"
	"github.com/drover-project/drover/internal/diag"
)

const reportVersion = 1

// Checker gathers one Report.
type Checker struct {
	Loader *playbook.Loader
	Files  *source.Loader
	// Native has only the plugins that need no Python.
	Native *jinja.Env
	// AllowBrokenConditionals is the setting that lets a condition give any type.
	AllowBrokenConditionals bool

	report    Report
	items     map[[3]string]*Item
	tasks     map[diag.Pos]bool
	roles     map[string]bool
	templates map[string]bool
	values    map[any]bool // The containers and templates that have been looked into.
	mentions  []mention
	notes     typeNotes
	sources   sourceNotes
}

// Error adds each fault that err holds.
func (c *Checker) Error(err error) { c.report.Errors = c.addProblems(c.report.Errors, err) }

// Warn adds each warning that err holds.
func (c *Checker) Warn(err error) { c.report.Warnings = c.addProblems(c.report.Warnings, err) }

func (c *Checker) addProblems(problems []Problem, err error) []Problem {
	if err != nil {
		for _, each := range emit.Split(err) {
			problems = append(problems, problemOf(c.Files.Conceal(each)))
		}
	}
	return problems
}

// Check looks through playbooks, which may be incomplete, and further variables such as the inventory's.
func (c *Checker) Check(books []*playbook.Playbook, variables []*value.Dict) *Report {
	c.report.Version = reportVersion
	c.items, c.tasks, c.values = map[[3]string]*Item{}, map[diag.Pos]bool{}, map[any]bool{}
	c.roles, c.templates = map[string]bool{}, map[string]bool{}
	c.notes = typeNotes{types: map[string]string{}, spelt: map[string]*value.Template{}}
	partial := len(c.report.Errors) > 0
	for _, book := range books {
		for _, play := range book.Plays {
			c.play(play, partial || book.Path == "")
		}
	}
	for _, vars := range variables {
		c.variables(vars)
	}
	c.otherTemplates()
	c.types()
	c.missingSources()
	c.plugins() // Last, since any role may bring the plugins that another uses.
	c.implicitPlugins()
	r := &c.report
	r.Roles, r.Tasks, r.Templates = len(c.roles), len(c.tasks), len(c.templates)
	r.Errors, r.Warnings, r.Uses = append([]Problem{}, r.Errors...), append([]Problem{}, r.Warnings...), append([]*Item{}, r.Uses...)
	r.tidy()
	return r
}

// implicitPlugins adds the plugins that run though no playbook names them.
func (c *Checker) implicitPlugins() {
	for _, file := range c.Loader.Content().Files(content.Vars) {
		c.use(string(content.Vars), stem(file), Bridged, diag.Pos{File: file})
	}
	files, named := c.Loader.Content().Callbacks()
	for _, file := range files {
		c.use(string(content.Callback), stem(file), Bridged, diag.Pos{File: file})
	}
	for name, origin := range named {
		c.use(string(content.Callback), name, Bridged, diag.Pos{File: origin})
	}
}

func (c *Checker) use(kind, name string, status Status, pos diag.Pos) *Item {
	key := [3]string{kind, name, string(status)}
	item := c.items[key]
	if item == nil {
		item = &Item{Kind: kind, Name: name, Status: status}
		c.items[key], c.report.Uses = item, append(c.report.Uses, item)
	}
	item.Places = append(item.Places, Place(pos))
	return item
}

// playCheck is the state of the walk through one play.
type playCheck struct {
	*Checker
	followed map[diag.Pos]bool
	guessed  map[string]bool  // The files that have been walked, which no guess needs to repeat.
	guesses  []*playbook.Task // Includes whose target only a run knows.
	topics   []string         // What a task may notify.
	notified []playbook.Setting
	// unsure is set once there may be handlers whose names are not known.
	unsure bool
}

// play walks a play. A partial one may lack handlers that its tasks notify.
func (c *Checker) play(play *playbook.Play, partial bool) {
	c.report.Plays++
	c.Error(c.Loader.Preflight(play, playbook.Tags{}))
	if play.Refusal() != nil {
		c.use("strategy", value.Str(play.Strategy.Value), Unsupported, play.Strategy.Pos)
	}
	hosts := value.Str(play.Hosts.Value)
	local := strings.Contains(hosts, "localhost") || strings.Contains(hosts, "127.0.0.1") || value.IsRaw(play.Hosts.Value)
	c.sources.localHosts = c.sources.localHosts || local
	c.variables(play.Vars)
	c.value(play.Name.Value, play.Hosts.Value, play.Serial.Value)
	for _, file := range play.VarsFiles {
		c.varsFile(file, []string{play.Dir})
	}
	p := &playCheck{Checker: c, followed: map[diag.Pos]bool{}, guessed: map[string]bool{}, unsure: partial}
	p.steps(slices.Concat(play.PreTasks, play.Roles, play.Tasks, play.PostTasks), play.Handlers)
	for len(p.guesses) > 0 {
		next := p.guesses[0]
		p.guesses = p.guesses[1:]
		p.guess(next)
	}
	for _, topic := range p.notified {
		if name := value.Str(topic.Value); !p.unsure && !slices.Contains(p.topics, name) {
			c.Warn(diag.Errorf(topic.Pos, "no handler is called %q or listens to it, so a change here fails the play", name).
				WithHint("%s", diag.DidYouMean(name, p.topics)))
		}
	}
}

func (p *playCheck) steps(steps []playbook.Step, handlers []*playbook.Task) {
	for _, step := range steps {
		switch step := step.(type) {
		case *playbook.Task:
			p.visit(step)
		case *playbook.Block:
			if role := step.Role; role != nil {
				p.roles[role.Path] = true
				p.variables(role.Params)
				p.variables(role.EntryVars)
				p.layers(role.Defaults, role.Vars)
			}
			p.steps(slices.Concat(step.Body, step.Rescue, step.Always), nil)
		}
	}
	for _, handler := range handlers {
		name := value.Str(handler.Name.Value)
		p.topics = append(append(p.topics, handler.Listen...), name, handler.Label(name))
		if handler.Role != nil {
			p.topics = append(p.topics, handler.Role.Name+" : "+name)
		}
		p.unsure = p.unsure || value.IsRaw(handler.Name.Value)
		p.visit(handler)
	}
}

func (p *playCheck) visit(t *playbook.Task) {
	p.guessed[t.Pos.File] = true
	p.keywords(t)
	topics, isList := value.Sequence(t.Notify.Value)
	if !isList {
		topics = []value.Value{t.Notify.Value}
	}
	for _, topic := range topics {
		if _, literal := topic.(string); literal {
			p.notified = append(p.notified, playbook.Setting{Value: topic, Pos: cmp.Or(t.Notify.Pos, t.Pos)})
		}
	}
	if !p.tasks[t.Pos] {
		p.tasks[t.Pos] = true
		p.task(t)
	}
	if (t.Action.Is(playbook.IncludeTasks) || t.Action.Is(playbook.IncludeRole)) && !p.followed[t.Pos] {
		p.followed[t.Pos] = true
		if value.IsRaw(t.Args) || len(t.DynamicArgs) > 0 {
			p.guesses = append(p.guesses, t)
		} else if t.Args.Len() > 0 {
			p.include(t, t.Args)
		}
	}
}

func (p *playCheck) include(t *playbook.Task, args *value.Dict) {
	included, err := p.Loader.Include(t, args)
	p.Error(err)
	p.unsure = p.unsure || err != nil
	p.steps(included.Steps, included.Handlers)
}
