package jinja

import (
	"cmp"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

// Types gives the name of a variable's type, as value.TypeName does, or "" if that is not known.
type Types func(variable string) string

// ResultType stands, among Types, for a registered result.
const ResultType = "result"

// Foreseen is what an expression gives, as far as its text shows.
type Foreseen struct {
	// Type is empty if it is not known.
	Type string
	// Sometimes says that other types are possible too.
	Sometimes bool
}

// filterTypes has the filters that are often taken for tests, and never give a boolean.
var filterTypes = map[string]string{
	"length": "int", "count": "int", "int": "int", "float": "float",
	"string": "str", "lower": "str", "upper": "str", "trim": "str", "join": "str", "replace": "str",
	"regex_replace": "str", "regex_search": "str", "to_json": "str",
	"list": "list", "map": "list", "select": "list", "reject": "list", "selectattr": "list", "rejectattr": "list",
	"intersect": "list", "difference": "list", "union": "list", "unique": "list", "regex_findall": "list",
}

var resultFields = map[string]string{
	"rc": "int", "stdout": "str", "stderr": "str", "stdout_lines": "list", "stderr_lines": "list", "results": "list",
}

// ForeseeCondition looks for a type other than bool in what a conditional gives.
func ForeseeCondition(source string, pos diag.Pos, types Types) Foreseen {
	if isAllTemplate(source) {
		return Foreseen{}
	}
	return types.foresee(compile(source, pos, conditionExpression, DefaultSyntax(), nil).only)
}

// ForeseeTemplate is ForeseeCondition for a template in YAML.
func ForeseeTemplate(t *value.Template, types Types) Foreseen {
	source := strings.TrimSpace(t.Source)
	startsWithText := !strings.HasPrefix(source, "{{") && !strings.HasPrefix(source, "{%") && !strings.HasPrefix(source, "{#")
	if startsWithText || !strings.Contains(source, "{{") {
		return Foreseen{Type: "str"}
	}
	return types.foresee(compile(t.Source, t.Pos, inlineTemplate, DefaultSyntax(), anyExtension).only)
}

func (types Types) foresee(e expression) Foreseen {
	switch e := e.(type) {
	case *constant:
		if _, isBool := e.value.(bool); !isBool {
			return Foreseen{Type: value.TypeName(e.value)}
		}
	case *listExpr:
		return Foreseen{Type: "list"}
	case *dictExpr:
		return Foreseen{Type: "dict"}
	case *concatExpr:
		return Foreseen{Type: "str"}
	case *nameExpr:
		return Foreseen{Type: types(e.name)}
	case *attrExpr:
		if types.foresee(e.owner).Type == ResultType {
			return Foreseen{Type: resultFields[e.name]}
		}
	case *filterExpr:
		return Foreseen{Type: filterTypes[strings.TrimPrefix(e.name, "ansible.builtin.")]}
	case *logicExpr: // It gives one of its operands.
		left := types.foresee(e.left)
		right := types.foresee(e.right)
		if !e.or && right.Type == "" {
			return Foreseen{} // The left one is given only if it is empty, which it may never be.
		}
		sometimes := left.Type == "" || right.Type == "" || left.Sometimes || right.Sometimes
		return Foreseen{Type: cmp.Or(right.Type, left.Type), Sometimes: sometimes}
	}
	return Foreseen{}
}
