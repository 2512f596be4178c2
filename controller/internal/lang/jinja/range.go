package jinja

import (
	"errors"
	"fmt"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// Range is Python's range.
type Range struct{ Start, Stop, Step int }

func newRange(c *Call) (Value, error) {
	r := Range{Step: 1}
	var err error
	if len(c.Args) == 1 {
		err = c.Unpack("stop", &r.Stop)
	} else {
		err = c.Unpack("start", &r.Start, "stop", &r.Stop, "step?", &r.Step)
	}
	const widest = 1 << 61
	switch {
	case err != nil:
		return nil, err
	case r.Step == 0:
		return nil, errors.New("the step must not be zero")
	case max(r.Start, r.Stop, r.Step) > widest || min(r.Start, r.Stop, r.Step) < -widest:
		return nil, errors.New("the numbers must lie within ±2**61")
	}
	return r, nil
}

// Len is the number of items.
func (r Range) Len() int {
	if r.Step > 0 {
		return max(0, (r.Stop-r.Start+r.Step-1)/r.Step)
	}
	return max(0, (r.Start-r.Stop-r.Step-1)/-r.Step)
}

// At returns item i.
func (r Range) At(i int) int { return r.Start + i*r.Step }

// Truth reports whether there is any item.
func (r Range) Truth() bool { return r.Len() > 0 }

// TypeName is the name of the Python type.
func (r Range) TypeName() string { return "range" }

// Attr gives start, stop and step.
func (r Range) Attr(name string) (Value, bool) {
	return value.DictOf("start", r.Start, "stop", r.Stop, "step", r.Step).Get(name)
}

func (r Range) String() string {
	if r.Step == 1 {
		return fmt.Sprintf("range(%d, %d)", r.Start, r.Stop)
	}
	return fmt.Sprintf("range(%d, %d, %d)", r.Start, r.Stop, r.Step)
}

// List returns the items, unless they are too many.
func (r Range) List() ([]Value, error) {
	if r.Len() > MaxItems {
		return nil, errHugeList
	}
	items := make([]Value, r.Len())
	for i := range items {
		items[i] = r.At(i)
	}
	return items, nil
}
