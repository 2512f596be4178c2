package playbook

import (
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/content"
	"github.com/drover-project/drover/plugins/spec"
)

// Kind says what carries out an action.
type Kind int

const (
	// Engine actions are the controller's own: debug, set_fact, meta, the includes.
	Engine Kind = iota
	// Native modules are built into Drover.
	Native
	// Bridged actions are a module file, an action plugin or both, of the user,
	// a collection or ansible-core.
	Bridged
	// AgentPlugin modules are written drover.PLUGIN.MODULE, and are installed on the hosts.
	AgentPlugin
	// Templated actions have a name that only rendering gives. See Loader.Bind.
	Templated
	// Unsupported actions can't run. The task's Refusal says why.
	Unsupported
)

// Names of the engine actions that shape a play.
const (
	IncludeTasks         = "include_tasks"
	IncludeRole          = "include_role"
	Meta                 = "meta"
	ValidateArgumentSpec = "validate_argument_spec"
	importTasks          = "import_tasks"
	importRole           = "import_role"
	importPlaybook       = "import_playbook"
)

// Action is what a task's module name stands for.
type Action struct {
	Kind Kind
	// Name is the short name of an engine action or of a native, ansible.builtin,
	// user's or agent plugin's module, and the full name of a collection's.
	Name string
	// Written is the name as the task has it.
	Written string
	// FQCN is the full name after redirects, such as ansible.builtin.copy.
	FQCN string

	// Spec describes a Native module.
	Spec *spec.Module
	// Module and ActionPlugin are the files of a Bridged action. Either may be nil,
	// and both are if the action belongs to an ansible-core that is not installed.
	Module, ActionPlugin *content.Plugin
	// Plugin is the agent's plugin that serves a Native or AgentPlugin module.
	Plugin string
	// Template gives the name of a Templated action.
	Template *value.Template

	refusal     error
	deprecation string
	// defaultsName is the full name of the action plugin that the written name leads to, whose module_defaults apply.
	defaultsName string
	traits       *spec.Module // Where they are not Spec.
}

// Is reports whether this is the engine action of that name.
func (a *Action) Is(name string) bool { return a.Kind == Engine && a.Name == name }
