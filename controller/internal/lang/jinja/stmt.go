package jinja

import (
	"fmt"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

type statement interface {
	exec(f *frame, out *output) error
}

type textStmt struct {
	site
	text Value
}

func (s *textStmt) exec(f *frame, out *output) error { return s.fail(out.write(f.evaluation, s.text)) }

type printStmt struct{ value expression }

func (s *printStmt) exec(f *frame, out *output) error {
	if out.muted {
		return nil
	}
	v, err := s.value.eval(f)
	if err != nil {
		return err
	}
	return s.value.where().fail(out.write(f.evaluation, v))
}

type doStmt struct{ value expression }

func (s *doStmt) exec(f *frame, _ *output) error {
	_, err := s.value.eval(f)
	return err
}

// branch is one arm of an `if`; that of `else` has no test.
type branch struct {
	test expression
	body []statement
}

type ifStmt struct{ branches []branch }

func (s *ifStmt) exec(f *frame, out *output) error {
	for _, b := range s.branches {
		if b.test == nil {
			return f.execute(b.body, out)
		}
		if yes, err := f.truth(b.test); err != nil {
			return err
		} else if yes {
			return f.execute(b.body, out)
		}
	}
	return nil
}

// target is a name, an attribute of a namespace, or parts to unpack into.
type target struct {
	site
	name, attribute string
	parts           []*target
}

func (t *target) assign(f *frame, v Value) error {
	switch {
	case t.parts != nil:
		return t.unpack(f, v)
	case t.attribute == "":
		f.set(t.name, v)
		return nil
	}
	owner, _ := f.local(t.name)
	ns, ok := owner.(*namespace)
	if !ok {
		return withHint(t.failf("can't assign to an attribute of '%s', which is not a namespace", t.name),
			fmt.Sprintf("make it with {%% set %s = namespace() %%}, or use %[1]s.update(...)", t.name))
	}
	ns.attributes.Set(t.attribute, v)
	return nil
}

func (t *target) unpack(f *frame, v Value) error {
	items, err := Iterate(v)
	if err != nil {
		return t.fail(err)
	}
	if len(items) != len(t.parts) {
		return t.failf("can't unpack a %s of %d items into %d names", value.TypeName(v), len(items), len(t.parts))
	}
	for i, part := range t.parts {
		if err := part.assign(f, f.own(items[i])); err != nil {
			return err
		}
	}
	return nil
}

type setStmt struct {
	target *target
	value  expression
}

func (s *setStmt) exec(f *frame, _ *output) error { return s.into(f, f) }

func (s *setStmt) into(from, to *frame) error {
	v, err := s.value.eval(from)
	if err != nil {
		return err
	}
	return s.target.assign(to, v)
}

type withStmt struct {
	settings []setStmt
	body     []statement
}

func (s *withStmt) exec(f *frame, out *output) error {
	inner := f.child()
	defer func() { inner.ended = true }()
	for i := range s.settings {
		if err := s.settings[i].into(f, inner); err != nil {
			return err
		}
	}
	return inner.execute(s.body, out)
}
