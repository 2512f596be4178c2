package filters

import (
	"cmp"
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
)

func comparisonTests() testTable {
	tests := testTable{
		"eq":          against("other", jinja.Equal),
		"ne":          against("other", func(a, b Value) (bool, error) { same, err := jinja.Equal(a, b); return !same, err }),
		"lt":          orderTest("<"),
		"le":          orderTest("<="),
		"gt":          orderTest(">"),
		"ge":          orderTest(">="),
		"sameas":      against("other", isSameObject),
		"in":          against("seq", func(item, container Value) (bool, error) { return jinja.Contains(container, item) }),
		"contains":    against("value", jinja.Contains),
		"subset":      against("b", isSubset),
		"superset":    against("b", func(a, b Value) (bool, error) { return isSubset(b, a) }),
		"divisibleby": against("num", func(n, divisor Value) (bool, error) { return leaves(n, divisor, 0) }),
		"even":        parityTest(0),
		"odd":         parityTest(1),
		"any":         {Func: func(c *jinja.Call, in Value) (bool, error) { return holdsOne(c, in, true) }, Undefined: jinja.Shallow},
		"all":         {Func: negated(func(c *jinja.Call, in Value) (bool, error) { return holdsOne(c, in, false) }), Undefined: jinja.Shallow},
	}
	return tests.withAliases(map[string]string{
		"==": "eq", "equalto": "eq", "!=": "ne", "<": "lt", "lessthan": "lt", "<=": "le",
		">": "gt", "greaterthan": "gt", ">=": "ge", "issubset": "subset", "issuperset": "superset",
	})
}

// against makes a test that relates its input to one argument.
func against(argument string, relation func(in, other Value) (bool, error)) jinja.Test {
	return jinja.Test{Undefined: jinja.Shallow, Func: func(c *jinja.Call, in Value) (bool, error) {
		var other Value
		if err := c.Unpack(argument, &other); err != nil {
			return false, err
		}
		return relation(in, other)
	}}
}

// satisfies says whether an order, as cmp.Compare gives it, meets an operator; ok is false if that is unknown.
func satisfies(order int, operator string) (result, ok bool) {
	switch operator {
	case "==", "=", "eq":
		return order == 0, true
	case "!=", "<>", "ne":
		return order != 0, true
	case "<", "lt":
		return order < 0, true
	case "<=", "le":
		return order <= 0, true
	case ">", "gt":
		return order > 0, true
	case ">=", "ge":
		return order >= 0, true
	}
	return false, false
}

func orderTest(operator string) jinja.Test {
	return against("other", func(a, b Value) (bool, error) {
		order, err := jinja.Compare(a, b)
		result, _ := satisfies(order, operator)
		return result, err
	})
}

func isSameObject(a, b Value) (bool, error) {
	if is[*value.List](a) || is[*value.Dict](a) {
		return a == b, nil
	}
	if value.TypeName(a) != value.TypeName(b) {
		return false, nil
	}
	return jinja.Equal(a, b)
}

func isSubset(part, whole Value) (bool, error) {
	a, errA := setOf(part)
	b, errB := setOf(whole)
	return !slices.ContainsFunc(a.members, func(member keyed) bool { return !b.has[member.key] }), cmp.Or(errA, errB)
}

func leaves(n, divisor Value, remainder int) (bool, error) {
	got, err := jinja.Mod(n, divisor)
	if err != nil {
		return false, err
	}
	return jinja.Equal(got, remainder)
}

func parityTest(remainder int) jinja.Test {
	return jinja.Test{Func: func(c *jinja.Call, in Value) (bool, error) {
		result, err := leaves(in, 2, remainder)
		return result, cmp.Or(err, c.Unpack())
	}}
}

// holdsOne reports whether any item has that truth. It looks no further than the first that has.
func holdsOne(c *jinja.Call, in Value, truth bool) (bool, error) {
	items, err := jinja.Iterate(in)
	for _, item := range items {
		if got, err := jinja.Truth(item); err != nil || got == truth {
			return true, cmp.Or(err, c.Unpack())
		}
	}
	return false, cmp.Or(err, c.Unpack())
}
