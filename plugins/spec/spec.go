// Package spec describes the native modules and their arguments. The
// controller checks and documents a task with the same schema and decoder that
// the plugin runs it with.
//
// A module's arguments are a struct, with these tags on its fields:
//
//	arg:"name"       also "name,required" and "name,secret"
//	alias:"a,b"      other names
//	default:"text"   decoded like a value that the user wrote
//	choices:"a,b"    for a string, or for each item of a list
//	doc:"One line."
//
// A field may be a string, Path, bool, int, int64, float64, Values, any (left
// as written), a map with string keys, a struct of sub-options, a Decoder, a
// slice of these, or a pointer, which stays nil when no value is given.
// Embedded structs add their fields. A Rules method relates the parameters.
package spec

import (
	"slices"
	"strings"
	"sync"
)

// FreeFormArg is the parameter that holds a task's free-form text.
const FreeFormArg = "_raw_params"

// DeclinedKey marks the failure of a module that leaves its task to the Python bridge.
const DeclinedKey = "_drover_declined"

// Module describes one module: its names, its arguments, and the traits by which the engine treats it.
type Module struct {
	Name string
	// Collection qualifies Name. Empty means ansible.builtin.
	Collection string
	// Aliases are further names, short or fully qualified.
	Aliases []string
	// Plugin names the family that runs the module.
	Plugin string
	// FreeForm says that the module takes text that is not key=value, as FreeFormArg.
	FreeForm bool
	// PassesOn says that the module hands further parameters to another, which checks them on the host.
	PassesOn bool
	// Open says that any other parameter is taken as a variable.
	Open bool
	// Quick says that the module returns in moments, streams nothing and sets no
	// facts, so that the items of a loop may travel together. Its controller half,
	// if it has one, changes nothing and ends in one call.
	Quick bool
	// ReadOnly says that the module changes nothing on its host, whatever its arguments.
	ReadOnly bool
	// Looks says that the module can be run before its turn, up to its first change: it calls the SDK's CarryOut
	// or BeginChange before anything that has an effect. Its controller half, if it has one, changes nothing.
	Looks bool
	// Command says that the module runs the user's command, and so only looks if a guard or check mode holds that back.
	Command bool
	// Pure marks an action of the controller that gives a result and its own host's variables, and does nothing else.
	Pure bool
	// Disruptive, if set, says whether a task takes its host or a service down, and so goes to few hosts at a time.
	Disruptive func(Arguments) bool
	// OncePerBatch says that the task runs for the first host alone.
	OncePerBatch bool
	// Ordered says that the outcome depends on the order of the hosts, so they take it one by one.
	Ordered bool
	// Foreground says that the module needs the controller while it runs, and so can't take async.
	Foreground bool
	// WaitsForHost marks an action of the controller that may take long, where the others are over at once.
	WaitsForHost bool
	// Expression names the parameter that holds expressions, which is not rendered beforehand.
	Expression string
	// SetsVariables says that each argument is a variable, whose name may be a template too.
	SetsVariables bool
	// Prompts says that the task waits for a person.
	Prompts bool
	// Prints says that the task exists to show its result to the user.
	Prints bool
	// GathersFacts says that the module runs before facts are known, and returns the host's environment.
	GathersFacts bool
	// UsesShell says that the parameter executable defaults to the shell that is set for the host.
	UsesShell bool
	// ReadsJobs says that the agent itself answers, from its records of background jobs.
	ReadsJobs bool
	Summary   string
	// Args is a zero value of the struct of arguments.
	Args any
}

// FullName is the module's name with its collection.
func (m *Module) FullName() string {
	if m.Collection == "" {
		return "ansible.builtin." + m.Name
	}
	return m.Collection + "." + m.Name
}

// Params lists the module's parameters.
func (m *Module) Params() []Param { return Params(m.Args) }

// Param finds a parameter by its name or an alias.
func (m *Module) Param(name string) (Param, bool) {
	params := m.Params()
	if i := findParam(params, name); i >= 0 {
		return params[i], true
	}
	return Param{}, false
}

// All lists the native modules by name. Callers must not change it.
func All() []*Module { return all() }

var all = sync.OnceValue(func() []*Module {
	var modules []*Module
	for _, family := range families() {
		for i := range family {
			modules = append(modules, &family[i])
		}
	}
	slices.SortFunc(modules, func(a, b *Module) int { return strings.Compare(a.Name, b.Name) })
	return modules
})

// Lookup finds a native module by any name that a playbook may call it.
func Lookup(name string) (*Module, bool) {
	module, ok := byName()[name]
	return module, ok
}

var byName = sync.OnceValue(func() map[string]*Module {
	index := map[string]*Module{}
	for _, module := range All() {
		for _, name := range append([]string{module.Name}, module.Aliases...) {
			index[name] = module
			if !strings.Contains(name, ".") {
				index["ansible.builtin."+name] = module
				index["ansible.legacy."+name] = module
			}
		}
		index[module.FullName()] = module
	}
	return index
})
