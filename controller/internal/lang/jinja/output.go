package jinja

import (
	"strconv"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// output gathers what a template writes. None is skipped, a lone value keeps
// its type, and several are joined as text.
type output struct {
	first Value
	count int
	text  []byte
	late  []lateValue
	// muted is set once a template extends another.
	muted bool
}

// lateValue may still change after it is written. Ansible shows it as it is at the end.
type lateValue struct {
	at    int
	value Value
}

func (o *output) write(e *evaluation, v Value) error {
	if v == nil || o.muted {
		return nil
	}
	if text, ok := v.(string); ok && o.count > 1 {
		return o.appendText(e.renderer, text)
	}
	if e.mutates {
		v = value.Adopt(v) // As if it went into a call.
	}
	switch o.count++; o.count {
	case 1:
		o.first = v
		return nil
	case 2:
		o.text = make([]byte, 0, 64)
		if err := o.add(e, o.first); err != nil {
			return err
		}
	}
	return o.add(e, v)
}

func (o *output) add(e *evaluation, v Value) error {
	mayChange := false
	switch v.(type) {
	case *value.List, *value.Dict, value.Tuple:
		mayChange = e.mutates
	case *namespace, *loop:
		mayChange = true
	}
	if mayChange {
		o.late = append(o.late, lateValue{len(o.text), v})
		return e.renderer.budget.spend(1)
	}
	return o.append(e.renderer, v)
}

func (o *output) append(r *Renderer, v Value) error {
	switch plain := v.(type) {
	case string:
		return o.appendText(r, plain)
	case value.Bytes:
		return o.appendText(r, string(plain))
	case int:
		var digits [20]byte
		return o.appendText(r, string(strconv.AppendInt(digits[:0], int64(plain), 10)))
	case value.Omit:
		return nil
	}
	finished, err := r.finish(v, 0, false)
	if err != nil {
		return err
	}
	return o.appendText(r, value.Str(finished))
}

func (o *output) appendText(r *Renderer, text string) error {
	if len(o.text)+len(text) > MaxText {
		return errHugeText
	}
	o.text = append(o.text, text...)
	return r.budget.spendOnCopy(len(text))
}

// result is what was written, unless the writing ended with err.
func (o *output) result(r *Renderer, err error) (Value, error) {
	switch {
	case err != nil:
		return nil, err
	case o.count <= 1:
		return o.first, nil
	case o.late == nil:
		return string(o.text), nil
	}
	var whole output
	from := 0
	for _, late := range o.late {
		whole.text = append(whole.text, o.text[from:late.at]...)
		from = late.at
		if err := whole.append(r, late.value); err != nil {
			return nil, err
		}
	}
	return string(append(whole.text, o.text[from:]...)), nil
}
