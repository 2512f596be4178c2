package actions

import (
	"context"
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// table holds each action that the controller does, in whole or in part, under the name of its
// descriptor in plugins/spec. A module that is not here runs on its host as it is.
func table() map[string]Func {
	return map[string]Func{
		"add_host":               valuesOnly(addHost),
		"assemble":               valuesOnly(assembleAction),
		"assert":                 assert,
		"copy":                   valuesOnly(copyAction),
		"debug":                  debug,
		"fail":                   valuesOnly(fail),
		"fetch":                  valuesOnly(fetchAction),
		"gather_facts":           valuesOnly(gatherFacts),
		"group_by":               valuesOnly(groupBy),
		"include_vars":           includeVars,
		"package":                valuesOnly(packageAction),
		"pause":                  valuesOnly(pause),
		"pip":                    valuesOnly(pipAction),
		"reboot":                 valuesOnly(reboot),
		"script":                 valuesOnly(scriptAction),
		"service":                valuesOnly(serviceAction),
		"set_fact":               setFact,
		"set_stats":              valuesOnly(setStats),
		"setup":                  valuesOnly(setup),
		"synchronize":            valuesOnly(synchronizeAction),
		"template":               valuesOnly(templateAction),
		"unarchive":              valuesOnly(unarchiveAction),
		"uri":                    valuesOnly(uriAction),
		"validate_argument_spec": valuesOnly(validateArgumentSpec),
		"wait_for_connection":    valuesOnly(waitForConnection),
	}
}

var (
	byName   map[string]Func
	indexing sync.Once
)

// Find returns the controller's half of the native module of that short name.
func Find(name string) (Func, bool) {
	indexing.Do(func() { byName = table() })
	action, ok := byName[name]
	return action, ok
}

// valuesOnly makes a Func of an action whose whole answer is its return values.
func valuesOnly(action func(context.Context, *Task) (*value.Dict, error)) Func {
	return func(ctx context.Context, t *Task) (Result, error) {
		values, err := action(ctx, t)
		return Result{Values: values}, err
	}
}
