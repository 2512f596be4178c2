// Package facts is the plugin behind setup. It reads what the kernel and /etc
// tell, and starts a program only where no file has the answer.
package facts

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/py/pyglob"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

const defaultTimeout = 10 * time.Second

// Modules returns the plugin's modules.
func Modules() []sdk.Module { return []sdk.Module{setup("", collectors())} }

func setup(root tree, all []collector) sdk.Module {
	return sdk.DefineChecked("setup", func(ctx context.Context, t *sdk.Task, args spec.Setup) (sdk.Result, error) {
		chosen, err := choose(all, args.GatherSubset)
		if err != nil {
			return sdk.Result{}, err
		}
		timeout := cmp.Or(time.Duration(max(args.GatherTimeout, 0))*time.Second, defaultTimeout)
		h := &host{tree: root, task: t, args: args}
		facts := gather(ctx, h, chosen, timeout)
		facts = append(facts, sdk.NewValues("gather_subset", args.GatherSubset, "module_setup", true)...)
		facts = slices.DeleteFunc(facts, func(fact spec.Pair) bool { return !passes(args.Filter, fact.Key) })
		searching, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if path, found := h.discoveredPython(searching); found {
			facts.Set("discovered_interpreter_python", path)
		}
		return sdk.Result{Values: sdk.NewValues("ansible_facts", facts)}, ctx.Err()
	})
}

// gather runs the collectors side by side. One that fails costs only its own facts.
func gather(ctx context.Context, h *host, chosen []collector, timeout time.Duration) sdk.Values {
	found := make([]sdk.Values, len(chosen))
	var running sync.WaitGroup
	for i, c := range chosen {
		running.Go(func() {
			var err error
			found[i], err = bounded(ctx, c.name, timeout, func(ctx context.Context) (sdk.Values, error) { return c.collect(ctx, h) })
			if err != nil {
				h.task.Warn("the %s facts are missing: %v", c.name, err)
			}
		})
	}
	running.Wait()
	var facts sdk.Values
	taken := map[string]bool{}
	// The interfaces come last, so that one called "env" displaces nothing.
	for i, c := range chosen {
		for _, fact := range found[i] {
			name := c.prefix() + strings.ReplaceAll(fact.Key, "-", "_")
			if !taken[name] {
				taken[name] = true
				facts = append(facts, spec.Pair{Key: name, Value: fact.Value})
			}
		}
	}
	return facts
}

func passes(filter []string, name string) bool {
	return len(filter) == 0 || slices.ContainsFunc(filter, func(pattern string) bool {
		return pattern == "" || pyglob.Match(pattern, name) || pyglob.Match("ansible_"+pattern, name)
	})
}
