// Package sdk is what plugins are written on, built-in and third-party alike.
//
// A module is a function of typed arguments (see package spec for the tags).
// With Define it looks at the host and returns what it would change, and the
// SDK handles check mode, diff and "changed". A plugin's main calls Serve.
package sdk

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/drover-project/drover/plugins/spec"
)

type (
	// Path is a string argument in which ~ and $VARIABLES are expanded.
	Path = spec.Path
	// Values is a dictionary that keeps its order.
	Values = spec.Values
	// Rules relate a module's parameters; its arguments return them from a Rules method.
	Rules = spec.Rules
)

// NewValues makes Values of keys and values in turn.
func NewValues(pairs ...any) Values { return spec.NewValues(pairs...) }

// Module is one thing that a task can call.
type Module struct {
	Name string
	run  func(ctx context.Context, t *Task) (Result, error)
}

// Plan is what a module found, and what it would do about it.
type Plan struct {
	Changes []Change
	Values  Values
	// After, if set, runs once the changes are made, or passed over in check
	// mode. It adds the return values that are known only then.
	After func(ctx context.Context, values *Values) error
}

// Change is one step of a Plan.
type Change struct {
	// What names the step in an error: "write /etc/motd".
	What string
	// Diff, if set, is called before Apply, and only when a diff is wanted.
	Diff  func() Diff
	Apply func(ctx context.Context) error
}

// Diff shows a change. Before and After are both text or both Values.
type Diff struct {
	Before       any    `json:"before,omitzero"`
	After        any    `json:"after,omitzero"`
	BeforeHeader string `json:"before_header,omitzero"`
	AfterHeader  string `json:"after_header,omitzero"`
	// Prepared is text to show as it is.
	Prepared string `json:"prepared,omitzero"`
	// These say why content is left out: it is binary, or over this many bytes.
	BeforeBinary bool  `json:"dst_binary,omitzero"`
	AfterBinary  bool  `json:"src_binary,omitzero"`
	BeforeLarger int64 `json:"dst_larger,omitzero"`
	AfterLarger  int64 `json:"src_larger,omitzero"`
}

// Result is what a module did. It is reported beside an error too.
type Result struct {
	Changed bool
	Skipped bool
	Values  Values
	Diffs   []Diff
	// HasOutput puts what was streamed into the result, as stdout and stderr.
	HasOutput bool
	// TrimOutput leaves the line endings at the end of that output out of the result.
	TrimOutput bool

	listDiffs bool
}

// ListingDiffs makes the module return its diffs as a list even when there is only one.
func (m Module) ListingDiffs() Module {
	return Module{Name: m.Name, run: func(ctx context.Context, t *Task) (Result, error) {
		result, err := m.run(ctx, t)
		result.listDiffs = true
		return result, err
	}}
}

// Define makes a module that looks, then returns what it would change.
func Define[A any](name string, plan func(ctx context.Context, t *Task, args A) (Plan, error)) Module {
	return DefineChecked(name, func(ctx context.Context, t *Task, args A) (Result, error) {
		p, err := plan(ctx, t, args)
		if err != nil {
			return Result{Values: p.Values}, err
		}
		return t.CarryOut(ctx, p)
	})
}

// DefineAction makes a module that can't foresee its effect. Check mode skips it.
func DefineAction[A any](name string, act func(ctx context.Context, t *Task, args A) (Result, error)) Module {
	return DefineChecked(name, func(ctx context.Context, t *Task, args A) (Result, error) {
		if t.CheckMode() {
			return Result{Skipped: true, Values: NewValues("msg", "remote module ("+name+") does not support check mode")}, nil
		}
		return act(ctx, t, args)
	})
}

// DefineChecked makes a module that also runs in check mode, and honours Task.CheckMode itself.
func DefineChecked[A any](name string, act func(ctx context.Context, t *Task, args A) (Result, error)) Module {
	return Module{Name: name, run: func(ctx context.Context, t *Task) (Result, error) {
		var args A
		if raw, ok := any(&args).(*Values); ok { // The module takes any arguments.
			*raw = t.args
			return act(ctx, t, args)
		}
		decoding := spec.Decoding{Module: name, ExpandPath: t.ExpandPath}
		err := decoding.Decode(t.args, &args)
		t.secrets = decoding.Secrets
		if err != nil {
			return Result{}, err
		}
		return act(ctx, t, args)
	}}
}

// CarryOut makes a plan's changes, unless in check mode. Beside an error, it reports the earlier ones.
func (t *Task) CarryOut(ctx context.Context, p Plan) (Result, error) {
	result := Result{Values: slices.Clone(p.Values)}
	for _, change := range p.Changes {
		if err := ctx.Err(); err != nil {
			return result, err
		}
		if err := t.watch.allowChange(); err != nil {
			return result, err
		}
		if err := t.BeginChange(); err != nil {
			return result, err
		}
		if change.Diff != nil && t.DiffMode() {
			result.Diffs = append(result.Diffs, change.Diff())
		}
		if !t.CheckMode() {
			if err := change.Apply(ctx); err != nil {
				if failure := (*Failure)(nil); change.What == "" || errors.As(err, &failure) {
					return result, err
				}
				return result, fmt.Errorf("%s: %w", change.What, err)
			}
		}
		result.Changed = true
	}
	if p.After == nil {
		return result, nil
	}
	err := p.After(ctx, &result.Values)
	return result, err
}

// Failure is an error with return values.
type Failure struct {
	Msg    string
	Values Values
}

func (f *Failure) Error() string { return f.Msg }

// Fail makes an error with this exact message, and return values as keys and values in turn.
func Fail(msg string, pairs ...any) error { return &Failure{Msg: msg, Values: NewValues(pairs...)} }

// Decline is the error of a built-in module that can't serve this host, and has changed nothing.
// The controller then runs Ansible's module of the same name, if it has that.
func Decline(why string) error { return Fail(why, spec.DeclinedKey, true) }
