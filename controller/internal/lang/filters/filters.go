// Package filters holds the filters and tests of Jinja and of ansible.builtin,
// one family to a file.
package filters

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/lang/yaml"
	"github.com/drover-project/drover/controller/internal/project/config"
)

// Value is a value of the expression language.
type Value = value.Value

type (
	filterFunc  = func(c *jinja.Call, in Value) (Value, error)
	testFunc    = func(c *jinja.Call, in Value) (bool, error)
	filterTable map[string]jinja.Filter
	testTable   map[string]jinja.Test
)

// maxMade bounds the items or bytes that a filter makes from a number in its arguments.
const maxMade = jinja.MaxItems

var allFilters = sync.OnceValue(func() filterTable {
	return merged(logicFilters(), textFilters(), layoutFilters(), htmlFilters(), regexFilters(), numberFilters(),
		sizeFilters(), sequenceFilters(), orderFilters(), selectFilters(), setFilters(), combinatoricFilters(),
		dictFilters(), dataFilters(), hashFilters(), pathFilters(), urlFilters(), timeFilters(), randomFilters())
})

var allTests = sync.OnceValue(func() testTable {
	return merged(typeTests(), comparisonTests(), resultTests(), regexTests(), pathTests(), urlTests(), versionTests())
})

func merged[T ~map[string]P, P any](families ...T) T {
	all := T{}
	for _, family := range families {
		maps.Copy(all, family)
	}
	return all
}

// Filter finds a filter by its short or full name.
func Filter(name string) (jinja.Filter, bool) {
	f, ok := allFilters()[config.ShortName(name)]
	return f, ok
}

// Test finds a test by its short or full name.
func Test(name string) (jinja.Test, bool) {
	t, ok := allTests()[config.ShortName(name)]
	return t, ok
}

// Names lists the short names of the filters or of the tests.
func Names(kind jinja.Kind) []string {
	switch kind {
	case jinja.FilterKind:
		return slices.Sorted(maps.Keys(allFilters()))
	case jinja.TestKind:
		return slices.Sorted(maps.Keys(allTests()))
	default:
		return nil
	}
}

func strict(f filterFunc) jinja.Filter  { return jinja.Filter{Func: f} }
func shallow(f filterFunc) jinja.Filter { return jinja.Filter{Func: f, Undefined: jinja.Shallow} }
func lenient(f filterFunc) jinja.Filter { return jinja.Filter{Func: f, Undefined: jinja.Lenient} }

func keepsMark(f jinja.Filter) jinja.Filter {
	f.Marks = jinja.KeepsMark
	return f
}

func seesMarks(f jinja.Filter) jinja.Filter {
	f.Marks = jinja.SeesMarks
	return f
}

// A filter or test is written for the type of input that it takes. The
// functions below supply that input, or the error for a wrong one.

// withInput adapts f to any input, which it reads through convert.
func withInput[T, R any](convert func(Value) (T, error), f func(*jinja.Call, T) (R, error)) func(*jinja.Call, Value) (R, error) {
	return func(c *jinja.Call, in Value) (R, error) {
		input, err := convert(in)
		if err != nil {
			var none R
			return none, err
		}
		return f(c, input)
	}
}

// onText is a filter that reads any input as text. Bytes are decoded, as Ansible's filters do.
func onText(f func(*jinja.Call, string) (Value, error)) jinja.Filter {
	return strict(withInput(decodedText, f))
}

// onPrinted is onText for Jinja's own filters, which read bytes as b'...'.
func onPrinted(f func(*jinja.Call, string) (Value, error)) jinja.Filter {
	return strict(withInput(plainText, f))
}

func decodedText(in Value) (string, error) { return plainText(value.Decoded(in)) }

// plainText drops any tie to a vault, so that `secret | trim | to_yaml` writes the text.
func plainText(in Value) (string, error) {
	text, err := jinja.Text(in)
	return yaml.Unmarked(text), err
}

// onString is a filter whose input must be a string.
func onString(f func(*jinja.Call, string) (Value, error)) jinja.Filter {
	return strict(withInput(asString, f))
}

// onStringOrBytes is onString for a filter that also takes bytes.
func onStringOrBytes(f func(*jinja.Call, string) (Value, error)) jinja.Filter {
	return strict(withInput(func(in Value) (string, error) { return asString(value.Decoded(in)) }, f))
}

// onItems is a filter over the items of its input. They are defined, though what they hold may not be.
func onItems(f func(*jinja.Call, []Value) (Value, error)) jinja.Filter {
	return shallow(withInput(definedItems, f))
}

// plain makes a filter's body from a function that takes no arguments and can't fail.
func plain[T, R any](f func(T) R) func(*jinja.Call, T) (Value, error) {
	return func(c *jinja.Call, in T) (Value, error) {
		if err := c.Unpack(); err != nil {
			return nil, err
		}
		return f(in), nil
	}
}

// holds makes a test's body from a predicate that takes no arguments.
func holds[T any](f func(T) bool) func(*jinja.Call, T) (bool, error) {
	return func(c *jinja.Call, in T) (bool, error) { return f(in), c.Unpack() }
}

// mustBe is the error for a value of the wrong type. It leaves the value out, as that may be a secret.
func mustBe(what, want string, got Value) error {
	if err := jinja.Defined(got); err != nil {
		return err
	}
	return fmt.Errorf("%s must be %s, not %s", what, want, value.TypeName(got))
}

func oneOf(argument, got string, choices ...string) error {
	if slices.Contains(choices, got) {
		return nil
	}
	return fmt.Errorf("the argument '%s' must be one of %s, not %q", argument, strings.Join(choices, ", "), got)
}

func withinLimit(size int) error {
	if size > maxMade {
		return fmt.Errorf("the result would be larger than the limit of %d", maxMade)
	}
	return nil
}

func asString(in Value) (string, error) {
	s, ok := value.Unmarked(in).(string)
	if !ok {
		return "", mustBe("its input", "a string", in)
	}
	return yaml.Unmarked(s), nil
}

func asNumber(in Value) (float64, error) {
	f, ok := jinja.AsFloat(in)
	if !ok {
		return 0, mustBe("its input", "a number", in)
	}
	return f, nil
}

func asMapping(in Value) (value.Mapping, error) {
	m, ok := in.(value.Mapping)
	if !ok {
		return nil, mustBe("its input", "a dict", in)
	}
	return m, nil
}

func definedItems(in Value) ([]Value, error) {
	items, err := jinja.Iterate(in)
	for i := 0; err == nil && i < len(items); i++ {
		err = jinja.Defined(items[i])
	}
	return items, err
}

// mapItems applies f to each item, until it fails.
func mapItems[T any](items []Value, f func(Value) (T, error)) (results []T, err error) {
	results = make([]T, len(items))
	for i, item := range items {
		if results[i], err = f(item); err != nil {
			return nil, err
		}
	}
	return results, nil
}

// listed makes a filter's result from items.
func listed(items []Value, err error) (Value, error) {
	if err != nil {
		return nil, err
	}
	return value.NewList(items...), nil
}
