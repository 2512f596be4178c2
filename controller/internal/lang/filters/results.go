package filters

import (
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
)

// resultTests read what `register` keeps.
func resultTests() testTable {
	tests := testTable{
		"failed":      resultTest(flag("failed"), true),
		"succeeded":   resultTest(flag("failed"), false),
		"unreachable": resultTest(flag("unreachable"), true),
		"reachable":   resultTest(flag("unreachable"), false),
		"skipped":     resultTest(flag("skipped"), true),
		"changed":     resultTest(hasChanged, true),
		"timedout":    resultTest(hasTimedOut, true),
		"started":     resultTest(jobFlag("started"), true),
		"finished":    resultTest(jobFlag("finished"), true),
	}
	return tests.withAliases(map[string]string{
		"failure": "failed", "success": "succeeded", "successful": "succeeded", "skip": "skipped", "change": "changed",
	})
}

type resultQuestion func(c *jinja.Call, result value.Mapping) bool

func resultTest(ask resultQuestion, want bool) jinja.Test {
	return jinja.Test{Undefined: jinja.Shallow, Func: func(c *jinja.Call, in Value) (bool, error) {
		result, ok := in.(value.Mapping)
		if !ok {
			return false, mustBe("its input", "the registered result of a task", in)
		}
		return ask(c, result) == want, c.Unpack()
	}}
}

func isSet(holder Value, key string) bool {
	m, ok := holder.(value.Mapping)
	if !ok {
		return false
	}
	v, _ := m.Lookup(key)
	return value.Truth(v)
}

func flag(key string) resultQuestion {
	return func(_ *jinja.Call, result value.Mapping) bool { return isSet(result, key) }
}

func hasChanged(_ *jinja.Call, result value.Mapping) bool {
	if changed, ok := result.Lookup("changed"); ok {
		return value.Truth(changed)
	}
	results, _ := result.Lookup("results")
	items, _ := value.Sequence(results)
	return slices.ContainsFunc(items, func(item Value) bool { return isSet(item, "changed") })
}

func hasTimedOut(_ *jinja.Call, result value.Mapping) bool {
	details, _ := result.Lookup("timedout")
	return isSet(details, "period")
}

// jobFlag holds for a task that was not async, since that has both started and finished.
func jobFlag(key string) resultQuestion {
	return func(c *jinja.Call, result value.Mapping) bool {
		v, ok := result.Lookup(key)
		if !ok {
			c.Warn("the test '%s' expects the result of an async task", key)
		}
		return !ok || value.Truth(v)
	}
}
