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
	if !s.Authored(func() { rendered, err = r.Resolve(raw) }) && err == nil && holdsText(rendered) {
		return nil, diag.Errorf(pos, "this template gives text that may have come from a host, and such text is never evaluated").
			WithHint("write the expression itself, without {{ }} around it")
	}
	return rendered, err
}

func holdsText(v value.Value) bool {
	items, _ := value.Sequence(v)
	_, isText := v.(string)
	return isText || slices.ContainsFunc(items, holdsText)
}

// FirstUnmet evaluates a condition or a list of them, and stops at the first that is false.
func (s *Scope) FirstUnmet(r *jinja.Renderer, raw value.Value, pos diag.Pos) (unmet playbook.Condition, holds bool, err error) {
	list, isList := raw.(*value.List)
	if !isList {
		if raw, err = s.Expression(r, raw, pos); err != nil {
			return unmet, false, err
		}
		list, isList = raw.(*value.List)
	}
	if !isList {
		holds, isBool := raw.(bool)
		if text, isText := raw.(string); isText {
			holds, err = r.Condition(text, pos)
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
