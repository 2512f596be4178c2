// Package playbook reads playbooks, roles and task files into a tree that never
// changes, so that all hosts share it. Imports are expanded and each task holds
// the keywords that it inherits. Values stay raw: the engine renders them per host.
package playbook

import (
	"iter"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

// Playbook is one file given on the command line, with what it imports.
type Playbook struct {
	Path  string // As given, or the file of a collection's playbook.
	Dir   string // Absolute.
	Plays []*Play
}

// Play applies steps to the hosts of a pattern.
type Play struct {
	Pos   diag.Pos
	Name  Setting
	Hosts Setting // A pattern or a list of them.
	// Dir is the folder of the file that holds the play: playbook_dir.
	Dir string
	// Keywords is what every task of the play starts from.
	*Keywords

	Vars       *value.Dict // With those of each import_playbook on top.
	VarsFiles  []Setting   // Each is a path, or a list of which the first found counts.
	VarsPrompt []Prompt

	Serial, Strategy, Order, MaxFailPercentage, ForceHandlers Setting
	GatherFacts                                               Setting
	// Gather is the implicit fact-gathering task, with gather_subset,
	// gather_timeout and fact_path as its arguments.
	Gather *Task

	PreTasks, Roles, Tasks, PostTasks []Step
	// Handlers is in order of execution: those of the roles keyword, the
	// play's own, then those of imported roles.
	Handlers []*Task
	// StaticRoles is each role of the roles keyword, then each imported one,
	// without their dependencies.
	StaticRoles []*Role
}

// Title is the play's name or, if it has none, its hosts. It may be a template.
func (p *Play) Title() value.Value {
	if value.Truth(p.Name.Value) {
		return p.Name.Value
	}
	return value.Authored(p.Pattern(), p.Hosts.Pos)
}

// Pattern is the hosts keyword as one unrendered text.
func (p *Play) Pattern() string { return joinValues(p.Hosts.Value, ",") }

// AllTasks walks the play's tasks in the order written, without its handlers.
func (p *Play) AllTasks() iter.Seq[*Task] { return Tasks(p.PreTasks, p.Roles, p.Tasks, p.PostTasks) }

// Prompt is one entry of vars_prompt. Fields that were left out are nil.
type Prompt struct {
	Pos                      diag.Pos
	Name                     value.Value
	Prompt, Default          value.Value
	Private, Confirm, Unsafe value.Value
	Encrypt, Salt, SaltSize  value.Value
}

// Step is a *Task or a *Block.
type Step interface {
	walk(yield func(*Task) bool) bool
}

// Block is a block as written, an imported file, or a role's own tasks. Its
// keywords are already in its tasks.
type Block struct {
	Pos                  diag.Pos
	Body, Rescue, Always []Step
	// Role is set only on the block that holds all of a role's own tasks, which
	// follows the blocks of its dependencies. The role is complete at its end.
	Role *Role
}

func (b *Block) walk(yield func(*Task) bool) bool { return walk(yield, b.Body, b.Rescue, b.Always) }

func (t *Task) walk(yield func(*Task) bool) bool { return yield(t) }

func walk(yield func(*Task) bool, lists ...[]Step) bool {
	for _, steps := range lists {
		for _, step := range steps {
			if !step.walk(yield) {
				return false
			}
		}
	}
	return true
}

// Tasks walks every task in the lists, rescue and always sections included.
func Tasks(lists ...[]Step) iter.Seq[*Task] {
	return func(yield func(*Task) bool) { walk(yield, lists...) }
}
