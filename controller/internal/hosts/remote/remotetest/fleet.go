// Package remotetest is a remote.Fleet with no hosts behind it, for testing the engine.
package remotetest

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
)

// Values is a module's arguments or result.
type Values = map[string]any

// Run is one run of a module. Each item of a call is one.
type Run struct {
	Host, Module string
	Args         Values
	Call         *remote.Call
	Start, End   time.Time
}

// Arg is an argument as text, and empty if it is missing.
func (r Run) Arg(name string) string {
	if v, ok := r.Args[name]; ok {
		return fmt.Sprint(v)
	}
	return ""
}

// Fleet records what it is asked to run. Set its fields before first use.
type Fleet struct {
	// Takes, if set, says how long a run lasts. A cancel cuts it short.
	Takes func(Run) time.Duration
	// Answer, if set, gives a run's result, or the error that ends its call. By default each run reports a change.
	Answer func(Run) (Values, error)

	mu   sync.Mutex
	runs []Run
}

// Run implements remote.Fleet.
func (f *Fleet) Run(ctx context.Context, target remote.Target, call *remote.Call) (*remote.Reply, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var result []byte
	before := ""
	if len(call.More) > 0 {
		result = []byte(`{"results":[`)
	}
	for _, item := range append([]remote.Item{{Args: call.Args}}, call.More...) {
		encoded, err := f.runItem(ctx, Run{Host: target.Name, Module: call.Module, Call: call}, item.Args)
		if err != nil {
			if call.Interrupted != nil {
				call.Interrupted(result)
			}
			return nil, err
		}
		result = append(append(result, before...), encoded...)
		before = ","
	}
	if len(call.More) > 0 {
		result = append(result, "]}"...)
	}
	return &remote.Reply{Result: result, User: call.User}, nil
}

func (f *Fleet) runItem(ctx context.Context, run Run, args []byte) ([]byte, error) {
	if err := json.Unmarshal(args, &run.Args); err != nil {
		return nil, err
	}
	run.Start = time.Now()
	defer func() {
		run.End = time.Now()
		f.mu.Lock()
		defer f.mu.Unlock()
		f.runs = append(f.runs, run)
	}()
	if f.Takes != nil {
		select {
		case <-time.After(f.Takes(run)):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if f.Answer == nil {
		return []byte(`{"changed": true}`), nil
	}
	values, err := f.Answer(run)
	if err != nil {
		return nil, err
	}
	return json.Marshal(values)
}

// AwaitRoom implements remote.Fleet. There is no queue.
func (f *Fleet) AwaitRoom(context.Context) {}

// Settle implements remote.Fleet. There is no firewall.
func (f *Fleet) Settle() []remote.Lockout { return nil }

// Reset implements remote.Fleet. There is no connection to drop.
func (f *Fleet) Reset(remote.Target) {}

// Runs returns the runs so far, in the order in which they ended.
func (f *Fleet) Runs() []Run {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.runs)
}

// Peak is the most of the runs that were under way at once. It is exact only under testing/synctest.
func Peak(runs []Run) int {
	type step struct {
		at    time.Time
		count int
	}
	var steps []step
	for _, run := range runs {
		if run.End.After(run.Start) {
			steps = append(steps, step{run.Start, 1}, step{run.End, -1})
		}
	}
	slices.SortFunc(steps, func(a, b step) int {
		if order := a.at.Compare(b.at); order != 0 {
			return order
		}
		return a.count - b.count
	})
	peak, now := 0, 0
	for _, step := range steps {
		now += step.count
		peak = max(peak, now)
	}
	return peak
}

// Fails is the error of a call that fails in that class.
func Fails(class remote.Class) error {
	return &remote.Error{Class: class, Err: fmt.Errorf("a %s failure of the fake fleet", class)}
}
