package jinja

import (
	"fmt"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

const brokenHint = "ANSIBLE_ALLOW_BROKEN_CONDITIONALS=1 accepts it as it is"

// Condition evaluates a conditional that the user wrote, as `when` does.
func (r *Renderer) Condition(expr string, pos diag.Pos) (bool, error) {
	if strings.TrimSpace(expr) == "" {
		if r.env.AllowBrokenConditionals {
			return true, nil
		}
		return false, diag.Errorf(pos, "empty conditional expressions are not allowed").WithHint("remove it; %s", brokenHint)
	}
	wrapped := isAllTemplate(expr)
	var prog *program
	if wrapped {
		prog = r.env.expression(strings.TrimSpace(expr), pos, inlineTemplate)
	} else {
		prog = r.env.expression(expr, pos, conditionExpression)
	}
	result, err := r.complete(prog, nil)
	if err != nil {
		return false, err
	}
	if _, isText := result.(string); isText && wrapped {
		err := site{prog: prog}.failf("this template gives text that may have come from a host, and such text is never evaluated")
		return false, withHint(err, "write the expression itself, without {{ }} around it")
	}
	if _, isBool := result.(bool); isBool || r.env.AllowBrokenConditionals {
		return value.Truth(result), nil
	}
	err = fmt.Errorf("conditionals must have a boolean result, but this one has the type %s", value.TypeName(result))
	err = r.start(prog, nil).top.blame(site{prog: prog}, err, operand{prog.only, result})
	return false, withHint(err, "add `| bool`, `| length > 0` or `is truthy`; "+brokenHint)
}

func isAllTemplate(expr string) bool {
	expr = strings.TrimSpace(expr)
	starts := func(with string) bool { return strings.HasPrefix(expr, with) }
	ends := func(with string) bool { return strings.HasSuffix(expr, with) }
	return (starts("{{") || starts("{%") || starts("{#")) && (ends("}}") || ends("%}") || ends("#}"))
}
