package jinja

import (
	"errors"
	"fmt"
	"strings"

	"github.com/drover-project/drover/controller/internal/value"
)

const brokenHint = "ANSIBLE_ALLOW_BROKEN_CONDITIONALS=1 accepts it as it is"

// Condition evaluates a conditional that the user wrote, as `when` does.
func (r *Renderer) Condition(expr string, pos value.Pos) (bool, error) {
	if strings.TrimSpace(expr) == "" {
		if r.env.AllowBrokenConditionals {
			return true, nil
		}
		return false, value.Errorf(pos, "empty conditional expressions are not allowed").WithHint("remove it; %s", brokenHint)
	}
	wrapped := isAllTemplate(expr)
	var prog *program
	if wrapped {
		prog = r.env.expression(strings.TrimSpace(expr), pos, inlineTemplate)
	} else {
		prog = r.env.expression(expr, pos, conditionExpression)
	}
	if prog.err != nil && !wrapped && r.env.AllowBrokenConditionals && value.HasJinja(expr) {
		return false, withHint(prog.err, "text that a template makes is never evaluated again")
	}
	result, err := r.complete(prog, nil)
	if err != nil {
		return false, err
	}
	if text, ok := result.(string); ok && wrapped {
		return r.indirect(text, prog)
	}
	truth, isBool := result.(bool)
	if isBool || r.env.AllowBrokenConditionals {
		return value.Truth(result), nil
	}
	err = fmt.Errorf("conditionals must have a boolean result, but this one has the type %s", value.TypeName(result))
	err = r.start(prog, nil).top.blame(site{prog: prog}, err, operand{prog.only, result})
	return truth, withHint(err, "add `| bool`, `| length > 0` or `is truthy`; "+brokenHint)
}

// indirect evaluates the text that a conditional in {{ }} gave. The text may
// have come from a host, so only what the user's files spell out is accepted.
func (r *Renderer) indirect(text string, from *program) (bool, error) {
	switch strings.TrimSpace(text) {
	case "true", "True":
		return true, nil
	case "false", "False":
		return false, nil
	}
	err := site{prog: from}.fail(errors.New("the conditional gave text, which is not evaluated again because it may have come from a host"))
	return false, withHint(err, "make the variable hold the result: write its expression within {{ }}")
}

func isAllTemplate(expr string) bool {
	expr = strings.TrimSpace(expr)
	starts := func(with string) bool { return strings.HasPrefix(expr, with) }
	ends := func(with string) bool { return strings.HasSuffix(expr, with) }
	return (starts("{{") || starts("{%") || starts("{#")) && (ends("}}") || ends("%}") || ends("#}"))
}
