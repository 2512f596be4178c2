package filters

import (
	"math"
	"math/big"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/lang/yaml"
)

func typeTests() testTable {
	kind := func(f func(Value) bool) jinja.Test { return jinja.Test{Func: holds(f), Undefined: jinja.Shallow} }
	tests := testTable{
		"defined":         {Func: holds(func(v Value) bool { return !isUndefined(v) }), Undefined: jinja.Lenient},
		"undefined":       {Func: holds(isUndefined), Undefined: jinja.Lenient},
		"none":            kind(func(v Value) bool { return v == nil }),
		"true":            kind(func(v Value) bool { return v == true }),
		"false":           kind(func(v Value) bool { return v == false }),
		"boolean":         kind(is[bool]),
		"integer":         kind(func(v Value) bool { return is[int](v) || is[*big.Int](v) }),
		"float":           kind(is[float64]),
		"number":          kind(func(v Value) bool { _, ok := jinja.AsFloat(v); return ok }),
		"nan":             kind(func(v Value) bool { f, _ := v.(float64); return math.IsNaN(f) }),
		"string":          kind(is[string]),
		"mapping":         kind(is[value.Mapping]),
		"iterable":        kind(isIterable),
		"sequence":        kind(isIterable),
		"callable":        kind(isCallable),
		"escaped":         {Func: holds(jinja.IsMarked), Undefined: jinja.Shallow, SeesMarks: true},
		"vault_encrypted": kind(isVaulted),
		"lower":           caseTest("islower"),
		"upper":           caseTest("isupper"),
		"truthy":          {Func: isTruthy, Undefined: jinja.Shallow},
		"falsy":           {Func: negated(isTruthy), Undefined: jinja.Shallow},
		"filter":          pluginTest(jinja.FilterKind),
		"test":            pluginTest(jinja.TestKind),
	}
	return tests.withAliases(map[string]string{"isnan": "nan"})
}

func is[T any](v Value) bool {
	_, ok := v.(T)
	return ok
}

func isVaulted(v Value) bool {
	text, _ := v.(string)
	_, ok := yaml.Ciphertext(text)
	return ok
}

func isCallable(v Value) bool { return is[jinja.Callable](v) }

func isIterable(v Value) bool {
	switch v.(type) {
	case string, value.Tuple, value.Mapping, jinja.Range, jinja.Iterable:
		return true
	}
	return false
}

func negated(test testFunc) testFunc {
	return func(c *jinja.Call, in Value) (bool, error) {
		result, err := test(c, in)
		return !result, err
	}
}

func caseTest(name string) jinja.Test {
	ask := withInput(jinja.Text, method(name))
	return jinja.Test{Func: func(c *jinja.Call, in Value) (bool, error) {
		result, err := ask(c, in)
		return value.Truth(result), err
	}}
}

func isTruthy(c *jinja.Call, in Value) (bool, error) {
	var convert bool
	err := c.Unpack("convert_bool?", &convert)
	if result, ok := value.Boolean(in); ok && convert {
		return result, err
	}
	return value.Truth(in), err
}

func pluginTest(kind jinja.Kind) jinja.Test {
	return jinja.Test{Func: func(c *jinja.Call, in Value) (bool, error) {
		name, ok := in.(string)
		return ok && c.Renderer.Env().Has(kind, name), c.Unpack()
	}}
}
