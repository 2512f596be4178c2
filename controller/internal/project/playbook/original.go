package playbook

import (
	"fmt"
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/content"
	"github.com/drover-project/drover/plugins/spec"
)

// Lacking returns the arguments that a native module has no parameter for.
func Lacking(module *spec.Module, args *value.Dict) (names []string) {
	for key := range args.All() {
		name := value.Str(key)
		if _, known := module.Param(name); !known && name != RawParams && !module.PassesOn {
			names = append(names, name)
		}
	}
	return names
}

// Original returns the Bridged action that a native module stands in for.
func Original(finder *content.Finder, native *Action) (*Action, error) {
	// Ansible's would work through SSH, or on its own records of jobs.
	if slices.Contains([]string{"synchronize", "reboot", "async_status"}, native.Name) {
		return nil, fmt.Errorf("this needs Ansible's own %s, which can't run through an agent", native.Name)
	}
	module, err := finder.Find(content.Query{Kind: content.Module, Name: native.FQCN})
	if err != nil {
		return nil, fmt.Errorf("this needs Ansible's own %s, and %w", native.Name, err)
	}
	plugin, _ := finder.Find(content.Query{Kind: content.Action, Name: module.FQCN()}) // Most modules have none.
	return &Action{
		Kind: Bridged, Name: native.Name, Written: native.Written, FQCN: native.FQCN,
		Module: module, ActionPlugin: plugin, traits: native.Traits(),
	}, nil
}

// For returns the action that is to take args: Ansible's own module, if only that has all their parameters.
func (l *Loader) For(action *Action, args *value.Dict) *Action {
	if action.Kind != Native || action.Traits().PassesOn {
		return action
	}
	lacking := Lacking(action.Spec, args)
	if len(lacking) == 0 {
		return action
	}
	original, err := Original(l.Content(), action)
	if err != nil {
		return action
	}
	known := l.Content().Parameters(original.Module)
	if slices.ContainsFunc(lacking, func(name string) bool { return !slices.Contains(known, name) }) {
		return action
	}
	return original
}

// certainArgs leaves out the arguments that may turn out to be omitted.
func certainArgs(args *value.Dict) *value.Dict {
	certain := args
	for key, v := range args.All() {
		if mayBeOmitted(v) {
			if certain == args {
				certain = args.Clone()
			}
			certain.Delete(key)
		}
	}
	return certain
}
