// Package engine runs playbooks. It knows no terminal and no dialling: it is
// given hosts to call, and tells what happens as events.
package engine

import (
	"context"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/inventory"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/controller/internal/run/actions"
	"github.com/drover-project/drover/controller/internal/run/emit"
	"github.com/drover-project/drover/controller/internal/run/journal"
	"github.com/drover-project/drover/controller/internal/run/task"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// Options is what the user asked for, beyond the settings. Flags that have a
// setting (forks, tags, diff, verbosity, become, user, connection, timeout,
// force-handlers) are laid over the Config by the caller.
type Options struct {
	// Playbooks is run in order, unless there is an AdHoc task.
	Playbooks []string
	AdHoc     *playbook.AdHoc
	// ExtraVars holds each -e as typed: key=value, YAML, JSON or @file.
	ExtraVars []string
	// Inputs, if any, are more of them that are only ever data, as a host's answers are.
	Inputs *value.Dict
	// Limit is only for the magic variable: the inventory applies it.
	Limit string

	Check, FlushCache, Step bool
	StartAtTask             string
	// Stream sends tasks' output as it happens.
	Stream bool
	// AllValues sends the return values of tasks that succeed, too.
	AllValues bool
	// AllArgs sends each task's rendered arguments, as -vvv does.
	AllArgs bool
	// Callbacks runs the callback plugins that the settings and the project name.
	Callbacks bool
}

// Deps is what a run works with.
type Deps struct {
	Config    *config.Config
	Files     *source.Loader
	Inventory *inventory.Inventory
	// Fleet and Prompter are needed only by Run.
	Fleet    remote.Fleet
	Prompter Prompter
	// Events gets each event in order, never two at once. If it blocks, the run waits.
	Events func(*eventsv1.Event)
	// Tails, if set, holds the last lines of the running tasks.
	Tails *emit.Tails
	// Reveal lets debug's results carry their unmasked values too. It is only for events that stay in this process.
	Reveal bool
	// Reserve, if set, hears of the hosts that the run is known to need before it starts, and may make it wait.
	Reserve func(context.Context, []remote.Target) error
	// Collect, if set, gives the place for a file that a task brings back to dest.
	Collect func(dest string) string
	// Keep, if set, is asked before the run writes a file that later runs will need.
	Keep func(path string) error
	// Overseer, if set, has a say in each step.
	Overseer task.Overseer
	// Journal, if set, records the run, and is closed by it. One that resumes needs Reopen, which reads Files and Inventory anew.
	Journal *journal.Journal
	Reopen  func() (*source.Loader, *inventory.Inventory, error)
}

// Prompter gets the answer to a prompt, which has just been sent as an event.
type Prompter = actions.Prompter

// ErrNobodyToAsk is a Prompter's answer where there is no terminal or client.
var ErrNobodyToAsk = actions.ErrNobodyToAsk

// The exit codes, which are ansible-playbook's.
const (
	ExitOK          = 0
	ExitError       = 1
	ExitFailed      = 2
	ExitUnreachable = 4
	ExitBadPlaybook = 4
	ExitCancelled   = 99
)
