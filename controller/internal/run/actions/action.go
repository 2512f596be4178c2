// Package actions is the controller's half of tasks: all of debug or set_fact,
// and the part of copy or template that reads the user's files.
package actions

import (
	"context"
	"maps"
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

// Func carries out one attempt of a task on one host. Its result has Ansible's
// shape and belongs to the caller. An error fails the task, and may come with a result.
type Func func(ctx context.Context, t *Task) (*value.Dict, error)

// Find returns the action of that short name. A module without one runs on its host as it is.
func Find(name string) (Func, bool) {
	action, ok := all()[name]
	return action, ok
}

var all = sync.OnceValue(func() map[string]Func {
	actions := controlActions()
	maps.Copy(actions, fileActions())
	maps.Copy(actions, packageActions())
	actions["uri"] = uriAction
	return actions
})

// Task is what an action works with.
type Task struct {
	Name   string // The action's short name.
	Action *playbook.Action
	Pos    diag.Pos
	// Written is the task as the playbook has it.
	Written *playbook.Task
	// Args is rendered, and the action's own to change. Args.Where gives each argument's place.
	Args *value.Dict
	// Hostname is the inventory name of the host that the task is for, even if delegated.
	Hostname string
	// Delegate is the name of the host that it is delegated to, if any.
	Delegate    string
	Check, Diff bool
	// NoLog may be set by the action too, to hide its result.
	NoLog bool
	// SearchPath is where the task's relative files are looked for; see source.Find.
	SearchPath []string
	// Vars renders with the task's variables.
	Vars *jinja.Renderer
	Host Host
	// Own is the inventory host itself if the task is delegated, and else nil.
	Own Host
	*Shared

	// Scope and Learned are for the actions that read or set variables.
	Scope   *vars.Scope
	Learned Learned
	// Show asks for the result to be shown at any verbosity.
	Show bool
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
	// Setting renders one of this host's variables as text.
	Setting(name, fallback string) (string, error)
	// Waiting lets other hosts' tasks go on during wait.
	Waiting(wait func())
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
