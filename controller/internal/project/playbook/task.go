package playbook

import (
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/plugins/spec"
)

// Setting is the raw value of a keyword, and where it was written.
type Setting struct {
	Value value.Value // nil if the keyword is not set.
	Pos   diag.Pos
	// Outer is the inherited setting that counts if Value renders to omit.
	Outer *Setting
}

// IsSet reports whether the keyword has a value.
func (s Setting) IsSet() bool { return s.Value != nil }

// Condition is one item of when, changed_when, failed_when or until. A string
// is the source of an expression, and so is what a *value.Template renders to
// if that is a string. Any other value stands for itself.
type Condition = Setting

// Keywords holds the keywords that pass from plays, roles and blocks down to
// tasks. Tasks that set none of them share one value.
type Keywords struct {
	// These add up, outermost first.
	When        []Condition
	Tags        []Setting // Each is one tag, or a template that gives a tag or a list of them.
	Environment []Setting // Each is a dict, or a template that gives one.
	defaults    []moduleDefaults

	// For the rest the innermost counts.
	Become, BecomeUser, BecomeMethod, BecomeFlags, BecomeExe Setting
	Connection, RemoteUser, Port                             Setting
	DelegateTo, DelegateFacts, RunOnce                       Setting
	IgnoreErrors, IgnoreUnreachable, AnyErrorsFatal          Setting
	CheckMode, Diff, NoLog, Timeout, Throttle                Setting
	Notify                                                   Setting // A name or a list of names.

	debugger Setting

	// Collections is searched for short names, in order.
	Collections []string
}

// Layer is one set of variables, and what set them.
type Layer struct {
	Label string
	Vars  *value.Dict
}

// Task is one action with all that applies to it.
type Task struct {
	// ID is unique within the play and all that it includes, and the same from run to run.
	ID   string
	Pos  diag.Pos
	Name Setting
	*Keywords

	Action *Action
	// Args holds the arguments in whichever way they were written, with free
	// form text under RawParams. It is never nil. The file of include_tasks is
	// always under "file", and the role of include_role under "name".
	Args *value.Dict
	// DynamicArgs render to dicts of more arguments. Later ones win, and Args wins over all.
	DynamicArgs []Setting
	// Defaults is the module_defaults that apply to the action: dicts, or
	// templates that give one. Later ones win, and any argument wins over all.
	Defaults []Setting

	Loop                           *Loop // nil if there is none.
	Register                       string
	ChangedWhen, FailedWhen, Until []Condition
	Retries, Delay, Async, Poll    Setting

	// Handler marks a task of a handlers section, and one that such a task includes.
	Handler bool
	Listen  []string

	// Vars is the vars of the blocks, imports and includes around the task,
	// then its own. They rank above role vars, and below include_vars.
	Vars []Layer
	// IncludeParams is the vars of the dynamic includes that led here. They rank
	// above role parameters, and below extra vars.
	IncludeParams []Layer

	// Role is nil outside a role. It gives the role's layers of variables.
	Role *Role
	// IncludedBy is the nearest dynamic include that led here, or nil.
	IncludedBy *Task
	// SearchPath is where relative files are looked for: the folders of the role
	// and its parents, of the task's file, and of the play.
	SearchPath []string

	// Refusal says why the task can't run, such as a Windows module or an
	// unknown parameter. It is the task's failure on each host that doesn't skip it.
	Refusal error

	around   scope // What the task itself inherited, for what it includes.
	apply    *value.Dict
	ownVars  *value.Dict
	implicit bool
}

// RawParams is the key of free form text in a task's arguments.
const RawParams = spec.FreeFormArg

// Title is the task's name or, if it has none, its action. It may be a template.
func (t *Task) Title() value.Value {
	if value.Truth(t.Name.Value) {
		return t.Name.Value
	}
	if t.Action.Is(IncludeRole) {
		return value.Authored(t.Action.Written+" : "+value.Str(t.Args.Value("name")), t.Pos)
	}
	return t.Action.Written
}

// Label puts the name of the task's role before its rendered title.
func (t *Task) Label(title string) string {
	if t.Role == nil || t.Action.Is(IncludeRole) {
		return title
	}
	return t.Role.FQCN + " : " + title
}

// Loop is a task's loop or with_NAME keyword, and its loop_control.
type Loop struct {
	Items Setting
	// Lookup is the NAME of with_NAME, and empty for loop.
	Lookup string

	Var, IndexVar, Label, Pause, Extended, ExtendedAllItems Setting
	BreakWhen                                               []Condition
}
