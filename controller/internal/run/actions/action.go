// Package actions is the controller's half of tasks: all of debug or set_fact,
// and the part of copy or template that reads the user's files.
package actions

import (
	"context"
	"sync"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/controller/internal/run/vars"
	"github.com/drover-project/drover/internal/diag"
)

// Func carries out one attempt of a task on one host. It leaves t as it is.
// An error fails the task, and may come with values.
type Func func(ctx context.Context, t *Task) (Result, error)

// Result is an action's answer.
type Result struct {
	// Values has the shape of Ansible's return values, and belongs to the caller.
	Values  *value.Dict
	Learned Learned
	// Show asks for the values to be shown at any verbosity, and NoLog for them to be hidden.
	Show, NoLog bool
	// Pos, if set, is where a failure lies more exactly than the task's own position says.
	Pos diag.Pos
}

// Task is what an action works with.
type Task struct {
	Name   string // The action's short name.
	Action *playbook.Action
	Pos    diag.Pos
	// Written is the task as the playbook has it.
	Written *playbook.Task
	// Args is rendered and frozen; see with and without. Args.Where gives each argument's place.
	Args *value.Dict
	// Authored names the arguments that hold only what the user wrote.
	Authored []string
	// Hostname is the inventory name of the host that the task is for, even if delegated.
	Hostname string
	// Delegate is the name of the host that it is delegated to, if any.
	Delegate           string
	Check, Diff, NoLog bool
	// Timeout is zero if the task has none.
	Timeout time.Duration
	// SearchPath is where the task's relative files are looked for; see source.Find.
	SearchPath []string
	// Vars renders with the task's variables.
	Vars *jinja.Renderer
	Host Host
	// Own is the inventory host itself if the task is delegated, and else nil.
	Own Host
	// Scope is for the actions that read variables.
	Scope  *vars.Scope
	Loader *playbook.Loader
	*Shared
}

// Learned is what a task adds to its host's variables, if it succeeds.
type Learned struct{ Facts, Set, Included *value.Dict }

// Host is where a task runs, with its user, environment, timeout and no_log already applied.
type Host interface {
	// Run runs a module and returns its result, which may say that it failed.
	// Of call only Module and, if need be, Sources and Data have to be set.
	Run(ctx context.Context, call remote.Call, args *value.Dict) (*value.Dict, error)
	// Step is Run for a step along the way, which is no background job even if the task is.
	Step(ctx context.Context, call remote.Call, args *value.Dict) (*value.Dict, error)
	// SideBySide runs the works and waits for them. Only their calls to the host overlap, so they need no locks.
	// None may wait for anything else that another can hold, such as a place for an action plugin.
	SideBySide(works []func())
	// Setting renders one of this host's variables as text.
	Setting(name, fallback string) (string, error)
	// DoneRendering lets other hosts' tasks use the controller. Call it before a wait that is not one of Host's.
	DoneRendering()
	// Become makes later calls run as user, whatever the task's become says, or for "" as the login user.
	Become(ctx context.Context, user string) error
	// Reset drops the connection, so that the next Run dials again.
	Reset()
	// Local reports whether the host is the controller's own machine.
	Local() bool
	// Sleep waits without holding up other hosts.
	Sleep(ctx context.Context, d time.Duration) error
	Warn(text string)
}

// Shared is what all tasks of a run have in common. It is safe for concurrent use.
type Shared struct {
	Config  *config.Config
	Files   *source.Loader
	Store   *vars.Store
	Prompts *Prompts
	Stats   Stats
	// Bridged runs a task with Python content. A native module's half may hand its task over to it.
	Bridged Func
	// Collect, if set, gives the place for what a task brings back to dest: a server's job keeps it for its client.
	Collect func(dest string) string

	cache sync.Map
}

// Once returns what compute gave for key, calling it once in the run however
// many hosts ask. Keys are of the caller's own type, as for a context.
func Once[T any](s *Shared, key any, compute func() (T, error)) (T, error) {
	get, _ := s.cache.LoadOrStore(key, sync.OnceValues(compute))
	return get.(func() (T, error))()
}

// Errorf makes an error that points at an argument.
func (t *Task) Errorf(argument, format string, args ...any) *diag.Error {
	if _, pos := t.Args.Where(argument); pos.File != "" {
		return diag.Errorf(pos, format, args...)
	}
	return diag.Errorf(t.Pos, format, args...)
}
