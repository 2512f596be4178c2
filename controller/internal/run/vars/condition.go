package vars

import (
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/internal/diag"
)

// Expression returns what stands in a place that takes an expression. A template
// there is rendered first, and may give text only if the user wrote that text.
func (s *Scope) Expression(r *jinja.Renderer, raw value.Value, pos diag.Pos) (rendered value.Value, err error) {
	if template, ok := raw.(*value.Template); ok {
		source := strings.TrimSpace(template.Source)
		if !strings.HasPrefix(source, "{") || !strings.HasSuffix(source, "}") { // Not a template but an expression that holds one.
			return template.Source, nil
		}
	}
	if value.HoldsUnsafe(raw) {
		return nil, untrusted(pos, "is marked !unsafe").WithHint("remove the mark, if the text is meant to be evaluated")
	}
	if !value.IsRaw(raw) {
		return raw, nil
	}
	read := &recording{Scope: s, values: []value.Value{raw}}
	authored := s.Authored(func() { rendered, err = r.For(read).Resolve(raw) })
	if err != nil {
		return nil, err
	}
	const hint = "write the expression itself, without {{ }} around it"
	for _, text := range textsOf(rendered) {
		if !authored {
			return nil, untrusted(pos, "may have come from a host, or from a value marked !unsafe").WithHint(hint)
		}
		if !contains(value.Tuple(read.values), text) {
			return nil, untrusted(pos, "was put together by a template").WithHint(hint)
		}
	}
	return rendered, nil
}

func untrusted(pos diag.Pos, why string) *diag.Error {
	return diag.Errorf(pos, "this is an untrusted template or expression: its text %s, and such text is never evaluated", why)
}

// recording is a Scope that keeps the variables which are read.
type recording struct {
	*Scope
	values []value.Value
}

func (r *recording) Var(name string) (value.Value, bool) {
	v, ok := r.Scope.Var(name)
	r.values = append(r.values, v)
	return v, ok
}

// textsOf lists the strings that would be evaluated: v itself, or those in its lists.
func textsOf(v value.Value) (texts []string) {
	if text, isText := v.(string); isText {
		return []string{text}
	}
	items, _ := value.Sequence(v)
	for _, item := range items {
		texts = append(texts, textsOf(item)...)
	}
	return texts
}

// contains reports whether text stands in v as it is, as a key or a value.
func contains(v value.Value, text string) bool {
	items, _ := value.Sequence(v)
	if dict, ok := v.(*value.Dict); ok {
		for key, item := range dict.All() {
			items = append(items, key, item)
		}
	}
	written, isText := v.(string)
	return isText && written == text || slices.ContainsFunc(items, func(item value.Value) bool { return contains(item, text) })
}

// FirstUnmet evaluates a condition or a list of them, and stops at the first that is false.
func (s *Scope) FirstUnmet(r *jinja.Renderer, raw value.Value, pos diag.Pos) (unmet playbook.Condition, holds bool, err error) {
	list, isList := raw.(*value.List)
	if !isList {
		_, isTemplate := raw.(*value.Template)
		if raw, err = s.Expression(r, raw, pos); err != nil {
			return unmet, false, err
		}
		defer func() {
			if err != nil && isTemplate && r.HoldsSecret(raw) {
				err = jinja.HiddenCause(err, pos)
			}
		}()
		if isTemplate && isVerdict(raw) {
			s.metBraces = true
		}
		list, isList = raw.(*value.List)
	}
	if !isList {
		holds, isBool := raw.(bool)
		if text, isText := raw.(string); isText {
			s.Authored(func() { holds, err = r.Condition(text, pos) }) // What was read before is not in it.
		} else if raw == nil {
			holds, err = r.Condition("", pos)
		} else if !isBool {
			holds, err = r.Condition(value.Repr(raw), pos)
		}
		return playbook.Condition{Value: raw, Pos: pos}, holds, err
	}
	for i, item := range list.Items() {
		at := list.Where(i)
		if at.File == "" {
			at = pos
		}
		if unmet, holds, err = s.FirstUnmet(r, item, at); !holds {
			return unmet, false, err
		}
	}
	return unmet, true, nil
}

// isVerdict reports whether a template has given a condition's answer, and not its text.
func isVerdict(v value.Value) bool {
	if items, isList := value.Sequence(v); isList {
		return slices.ContainsFunc(items, isVerdict)
	}
	_, isText := v.(string)
	return !isText
}

// TakeMetBraces reports whether a condition written inside {{ }} has been evaluated since it was last called.
func (s *Scope) TakeMetBraces() bool {
	met := s.metBraces
	s.metBraces = false
	return met
}

// All is FirstUnmet for the conditions of a keyword.
func (s *Scope) All(r *jinja.Renderer, conditions []playbook.Condition) (unmet playbook.Condition, holds bool, err error) {
	for _, condition := range conditions {
		if !condition.IsSet() {
			continue // A dash with nothing after it.
		}
		if unmet, holds, err = s.FirstUnmet(r, condition.Value, condition.Pos); !holds {
			return unmet, false, err
		}
	}
	return unmet, true, nil
}
