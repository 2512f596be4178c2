package jinja

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

func comparator(operator string) func(a, b Value) (bool, error) {
	ordered := func(low, high int) func(a, b Value) (bool, error) {
		return func(a, b Value) (bool, error) {
			order, err := compare(a, b, operator)
			return low <= order && order <= high && !isNaN(a) && !isNaN(b), err
		}
	}
	switch operator {
	case "==":
		return Equal
	case "!=":
		return func(a, b Value) (bool, error) { return not(Equal(a, b)) }
	case "in":
		return func(a, b Value) (bool, error) { return Contains(b, a) }
	case "not in":
		return func(a, b Value) (bool, error) { return not(Contains(b, a)) }
	case "<":
		return ordered(-1, -1)
	case "<=":
		return ordered(-1, 0)
	case ">":
		return ordered(1, 1)
	case ">=":
		return ordered(0, 1)
	}
	return nil
}

func not(yes bool, err error) (bool, error) { return !yes, err }

func isNaN(v Value) bool {
	f, ok := v.(float64)
	return ok && math.IsNaN(f)
}

// Equal is Python's a == b.
func Equal(a, b Value) (bool, error) {
	if x, ok := a.(string); ok {
		y, ok := value.Unmarked(b).(string)
		return ok && x == y, Defined(b)
	}
	if x, y, ok := small(a, b); ok {
		return x == y, nil
	}
	left := maxSteps
	return equal(a, b, 0, &left)
}

// equal counts down left, since a value that holds another many times over can be vast.
func equal(a, b Value, depth int, left *int) (bool, error) {
	if *left--; depth > maxNesting || *left < 0 {
		return false, errDeepValue
	}
	if err := cmp.Or(Defined(a), Defined(b)); err != nil {
		return false, err
	}
	if order, ok := compareNumbers(a, b); ok {
		return order == 0 && !isNaN(a), nil
	}
	switch x := a.(type) {
	case *value.List:
		y, ok := b.(*value.List)
		if !ok || x == y || x.Len() != y.Len() {
			return x == y, nil
		}
		return equalItems(x.Items(), y.Items(), depth, left)
	case value.Tuple:
		y, ok := b.(value.Tuple)
		if !ok || len(x) != len(y) {
			return false, nil
		}
		return equalItems(x, y, depth, left)
	case value.Mapping:
		y, ok := b.(value.Mapping)
		if !ok || x.Len() != y.Len() {
			return false, nil
		}
		return equalEntries(x, y, depth, left)
	case value.Date:
		y, ok := b.(value.Date)
		return ok && sameKind(x, y) && instant(x).Equal(instant(y)), nil
	}
	return value.Unmarked(a) == value.Unmarked(b), nil
}

func equalItems(x, y []Value, depth int, left *int) (bool, error) {
	for i := range x {
		if same, err := equal(x[i], y[i], depth+1, left); !same {
			return false, err
		}
	}
	return true, nil
}

func equalEntries(x, y value.Mapping, depth int, left *int) (bool, error) {
	for _, key := range x.Keys() {
		other, ok := y.Lookup(key)
		if !ok {
			return false, nil
		}
		item, _ := x.Lookup(key)
		if same, err := equal(item, other, depth+1, left); !same {
			return false, err
		}
	}
	return true, nil
}

func compareNumbers(a, b Value) (int, bool) {
	if x, ok := AsInt(a); ok {
		if y, ok := AsInt(b); ok {
			return cmp.Compare(x, y), true
		}
	}
	x, xOK := AsFloat(a)
	y, yOK := AsFloat(b)
	if !xOK || !yOK {
		return 0, false
	}
	if x != y || math.Abs(x) < 1<<53 {
		return cmp.Compare(x, y), true
	}
	return exact(a).Cmp(exact(b)), true
}

func exact(number Value) *big.Float {
	if n, ok := asBig(number); ok {
		return new(big.Float).SetInt(n)
	}
	f, _ := AsFloat(number)
	return big.NewFloat(f)
}

// Compare orders two values as Python's < does, giving -1, 0 or 1.
func Compare(a, b Value) (int, error) { return compare(a, b, "<") }

func compare(a, b Value, operator string) (int, error) {
	if order, ok := compareNumbers(a, b); ok {
		return order, nil
	}
	switch x := value.Unmarked(a).(type) {
	case string:
		if y, ok := value.Unmarked(b).(string); ok {
			return strings.Compare(x, y), nil
		}
	case *value.List:
		if y, ok := b.(*value.List); ok {
			return compareItems(x.Items(), y.Items(), operator)
		}
	case value.Bytes:
		if y, ok := b.(value.Bytes); ok {
			return cmp.Compare(x, y), nil
		}
	case value.Tuple:
		if y, ok := b.(value.Tuple); ok {
			return compareItems(x, y, operator)
		}
	case value.Date:
		if y, ok := b.(value.Date); ok && sameKind(x, y) {
			return instant(x).Compare(instant(y)), nil
		}
	case Timedelta:
		if y, ok := b.(Timedelta); ok {
			return cmp.Compare(x, y), nil
		}
	}
	return 0, cmp.Or(Defined(a), Defined(b),
		fmt.Errorf("'%s' not supported between instances of '%s' and '%s'", operator, value.TypeName(a), value.TypeName(b)))
}

func compareItems(x, y []Value, operator string) (int, error) {
	for i := range min(len(x), len(y)) {
		if same, err := Equal(x[i], y[i]); err != nil {
			return 0, err
		} else if !same {
			return compare(x[i], y[i], operator)
		}
	}
	return cmp.Compare(len(x), len(y)), nil
}

// Contains is Python's `item in container`.
func Contains(container, item Value) (bool, error) {
	item = value.Unmarked(item)
	switch container := value.Unmarked(container).(type) {
	case string:
		part, ok := item.(string)
		if !ok {
			return false, cmp.Or(Defined(item), fmt.Errorf("'in <string>' requires string as left operand, not %s", value.TypeName(item)))
		}
		return strings.Contains(container, part), nil
	case value.Mapping:
		if err := hashable(item); err != nil {
			return false, err
		}
		return hasKey(container, item), nil
	case *value.List:
		if text, ok := item.(string); ok {
			if has, known := container.HasText(text); known {
				return has, nil
			}
		}
	case value.Bytes:
		if part, ok := item.(value.Bytes); ok {
			return strings.Contains(string(container), string(part)), nil
		} else if _, isByte := item.(int); !isByte {
			return false, cmp.Or(Defined(item), fmt.Errorf("a bytes-like object is required, not %s", value.TypeName(item)))
		}
	case keysOf:
		return value.Hashable(item) && hasKey(container.dict, item), Defined(item)
	case Range:
		f, ok := AsFloat(item)
		i := (int(f) - container.Start) / container.Step
		return ok && i >= 0 && i < container.Len() && float64(container.At(i)) == f, Defined(item)
	}
	items, err := Iterate(container)
	if err != nil {
		return false, err
	}
	i, err := indexOf(items, item)
	return i >= 0, err
}

// keysOf is dict.keys() on the right of `in`.
type keysOf struct{ dict *value.Dict }

// hasKey avoids resolving the value where it can.
func hasKey(mapping value.Mapping, key Value) bool {
	if name, ok := key.(string); ok {
		if quick, ok := mapping.(interface{ Has(key string) bool }); ok {
			has := quick.Has(name)
			if dict, isDict := mapping.(*value.Dict); isDict && !has && value.OnMissingKey != nil {
				value.OnMissingKey(dict, key)
			}
			return has
		}
	}
	_, ok := mapping.Lookup(key)
	return ok
}

func indexOf(items []Value, item Value) (int, error) {
	for i, candidate := range items {
		if same, err := Equal(item, candidate); err != nil {
			return -1, err
		} else if same {
			return i, nil
		}
	}
	return -1, nil
}
