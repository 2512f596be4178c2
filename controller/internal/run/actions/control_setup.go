package actions

import (
	"context"
	"strings"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/value"
)

func setup(ctx context.Context, t *Task) (*value.Dict, error) {
	if !t.Args.Has("gather_timeout") && t.Config.GatherTimeout > 0 {
		t = t.with("gather_timeout", int(t.Config.GatherTimeout.Seconds()))
	}
	python := t.chosenPython()
	_, known := t.Scope.Explicit(DiscoveredPython)
	if !Discovers(python) || !known && t.Delegate == "" {
		t = t.with("python_interpreter", python)
	}
	if candidates := t.PythonCandidates(); candidates != nil && Discovers(python) {
		t = t.with("python_candidates", candidates)
	}
	return t.Host.Run(ctx, remote.Call{Module: "setup"}, t.Args)
}

// DiscoveredPython is the fact that names the Python which was found on a host.
const DiscoveredPython = "discovered_interpreter_python"

// Discovers reports whether the setting of an interpreter leaves the choice to the host.
func Discovers(interpreter string) bool {
	return interpreter == "" || strings.HasPrefix(interpreter, "auto")
}

// chosenPython is the host's ansible_python_interpreter, else the setting interpreter_python.
func (t *Task) chosenPython() string {
	raw, ok := t.Scope.Var("ansible_python_interpreter")
	if !ok {
		return t.Config.InterpreterPython
	}
	python, err := t.Vars.Resolve(raw)
	if err != nil {
		return "auto" // The variable may rest on facts that are still to come.
	}
	return value.Str(python)
}

// PythonCandidates is ansible_interpreter_python_fallback, or nil if the usual ones are to be tried.
func (t *Task) PythonCandidates() value.Value {
	raw, _ := t.Scope.Explicit("ansible_interpreter_python_fallback")
	candidates, _ := t.Vars.Resolve(raw) // As for chosenPython.
	return candidates
}
