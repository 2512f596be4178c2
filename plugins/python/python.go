// Package python runs the modules that are not native: Python ones in a warm
// interpreter that forks for each task, and scripts and binaries as they are.
package python

import (
	"context"
	"fmt"

	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

// Modules returns the plugin's modules.
func Modules() []sdk.Module {
	warm := &interpreters{}
	return []sdk.Module{
		sdk.DefineChecked(spec.BridgedModule, warm.runModule),
		sdk.DefineChecked(spec.BridgedExec, execute),
		sdk.DefineChecked(spec.BridgedPut, put),
		sdk.DefineChecked(spec.BridgedFetch, fetch),
	}
}

func (w *interpreters) runModule(ctx context.Context, t *sdk.Task, m spec.Bridged) (sdk.Result, error) {
	dir, err := store(ctx, t, m.Payload)
	if err != nil {
		return sdk.Result{}, fmt.Errorf("keep the module %s on the host: %w", m.Name, err)
	}
	if m.StoreOnly {
		return sdk.Result{}, nil
	}
	if m.Interpreter, err = w.find(ctx, t, m); err != nil {
		return sdk.Result{}, err
	}
	run := runProgram
	if m.Payload.Style == spec.StylePython {
		run = w.run
	}
	exit, err := run(ctx, t, m, dir)
	if err != nil {
		return sdk.Result{}, err
	}
	values := readResult(m, dir, exit)
	if t.Getenv(spec.BackgroundVariable) != "" && len(exit.Stderr) > 0 {
		values.Set("stderr", exit.Stderr) // A job has no other place for it.
	}
	if facts, isDict := values.Get("ansible_facts").(sdk.Values); m.Discover && m.Report && (isDict || !values.Has("ansible_facts")) {
		facts.Set("discovered_interpreter_python", m.Interpreter[0])
		values.Set("ansible_facts", facts)
	}
	result := sdk.Result{Changed: values.Get("changed") == true, Values: values}
	if msg, isText := values.Get("msg").(string); isText && values.Get("failed") == true {
		return result, sdk.Fail(msg)
	}
	return result, nil
}
