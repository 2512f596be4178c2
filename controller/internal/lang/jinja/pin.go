package jinja

import (
	"context"
	"time"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// Pinner decides what lookups, random values and the time give, so that one run can give what another did.
type Pinner interface {
	// Pin gives what live does, or what it gave in another run.
	Pin(d Draw, live func() (Drawn, error)) (Drawn, error)
	// Started is when the first of those runs began.
	Started() time.Time
}

// FilePinner is a Pinner that also decides what filters and tests see of the controller's files.
type FilePinner interface {
	Pinner
	PinsFiles()
}

// Draw is a call whose result does not follow from its arguments.
type Draw struct {
	*Call
	Lookup bool
	// Input is that of a filter.
	Input Value
}

// Drawn is the result of a Draw. That of a lookup is a list.
type Drawn struct {
	Value  Value
	Secret bool
}

type pinnerKey struct{}

// WithPinner has all that is rendered under the context ask p.
func WithPinner(ctx context.Context, p Pinner) context.Context {
	return context.WithValue(ctx, pinnerKey{}, p)
}

func (r *Renderer) pinner() Pinner {
	if r.Context() == nil {
		return nil
	}
	p, _ := r.Context().Value(pinnerKey{}).(Pinner)
	return p
}

// RunDate is the time that a template gives as that of its rendering.
func (r *Renderer) RunDate() time.Time {
	if p := r.pinner(); p != nil {
		return p.Started()
	}
	return time.Now()
}

// Unrepeatable is Volatile for a result that comes from chance or from the clock. A Pinner may replace it.
func (c *Call) Unrepeatable() {
	c.Volatile()
	c.unrepeatable = true
}

// SeesFiles is Volatile for a result that comes from the controller's files. A FilePinner may replace it.
func (c *Call) SeesFiles() {
	c.Volatile()
	_, c.unrepeatable = c.Renderer.pinner().(FilePinner)
}

// pinned is the result of a filter or a function, as the Pinner has it.
func (c *Call) pinned(in, result Value, err error) (Value, error) {
	if !c.unrepeatable || err != nil {
		return result, err
	}
	p := c.Renderer.pinner()
	if p == nil {
		return result, nil
	}
	drawn, err := p.Pin(Draw{Call: c, Input: in}, func() (Drawn, error) { return Drawn{Value: result}, nil })
	return drawn.Value, err
}

// runLookup does not run a lookup whose result the Pinner has.
func (c *Call) runLookup(plugin Lookup) ([]Value, error) {
	p := c.Renderer.pinner()
	if p == nil {
		return plugin.Func(c)
	}
	drawn, err := p.Pin(Draw{Call: c, Lookup: true}, func() (Drawn, error) {
		items, err := plugin.Func(c)
		return Drawn{Value: value.NewList(items...), Secret: c.secret}, err
	})
	c.secret = c.secret || drawn.Secret
	items, _ := value.Sequence(drawn.Value)
	return items, err
}
