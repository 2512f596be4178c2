package filters

import (
	"context"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

// What each filter gives is checked against recorded answers, in tests/conformance.

type variables struct{ *value.Dict }

func (v variables) Var(name string) (Value, bool) { return v.Get(name) }
func (v variables) Names() []string               { return nil }

var testEnv = sync.OnceValue(func() *jinja.Env { return jinja.NewEnv(jinja.Plugins{Filter: Filter, Test: Test, Names: Names}) })

func eval(expr string, pairs ...Value) (Value, error) {
	return testEnv().Renderer(context.Background(), variables{value.DictOf(pairs...)}).Eval(expr, diag.Pos{})
}

// calls is an expression for each filter and test, on the input v with up to three arguments.
func calls() (all []string) {
	for _, arguments := range []string{"()", "(a)", "(a, b)", "(a, b, c)"} {
		for _, name := range Names(jinja.FilterKind) {
			if name != "password_hash" && name != "vault" { // These are slow by design.
				all = append(all, "v | "+name+arguments)
			}
		}
		for _, name := range Names(jinja.TestKind) {
			if isAlphanumeric(name[0]) {
				all = append(all, "v is "+name+arguments)
			}
		}
	}
	return all
}

// The values are frozen, so a filter that changed its input would panic too.
func TestNoInputCausesAPanic(t *testing.T) {
	odd := value.Freeze(value.Tuple{
		nil, true, 0, 1, -1, 3, math.MaxInt, math.MinInt, new(big.Int).Lsh(big.NewInt(1), 2000), 1.5, math.NaN(), math.Inf(-1),
		"", "a", "a.b,0", "\xff é\n", "%(", `\1`, "eq", value.Omit{}, value.Date{}, value.Tuple{}, value.Tuple{value.Tuple{1, 2}},
		value.NewList(), value.NewList(1, "a", nil), value.NewList("a", "b"), value.NewList(value.DictOf("a", value.NewList(1))),
		value.NewDict(0), value.DictOf("a", value.DictOf(1, nil)), jinja.Range{Stop: 3, Step: 1},
	})
	random := rand.New(rand.NewPCG(1, 2))
	pick := func() Value { return odd[random.IntN(len(odd))] }
	for _, expr := range calls() {
		for _, v := range odd {
			for range 6 {
				a, b, c := pick(), pick(), pick()
				func() {
					defer func() {
						if failure := recover(); failure != nil {
							t.Errorf("%s with %.100s: %v", expr, value.Repr(value.Tuple{v, a, b, c}), failure)
						}
					}()
					_, _ = eval(expr, "v", v, "a", a, "b", b, "c", c)
				}()
			}
		}
	}
}

func FuzzTextInputs(f *testing.F) {
	all := slices.DeleteFunc(calls(), func(expr string) bool { return strings.Contains(expr, "file") })
	f.Add(uint(0), "http://u:p@[::1]:80/1.0-rc.1 a-b--c", "1.5 GB", 3)
	f.Fuzz(func(_ *testing.T, which uint, text, argument string, number int) {
		_, _ = eval(all[which%uint(len(all))], "v", text, "a", argument, "b", number%1000, "c", text)
		_, _ = eval(all[which%uint(len(all))], "v", text, "a", number%1000, "b", argument, "c", nil)
	})
}

func TestHugeResultsAreRefused(t *testing.T) {
	for _, expr := range []string{
		"range(30) | permutations", "range(60) | combinations(30)", "range(10) | product(repeat=20)", "[1] | batch(10**12, 0)",
		"[1] | slice(10**12)", "'a' | indent(10**12)", "'a' | comment(prefix_count=10**12)", "'a' | center(10**12)",
		"('a\n' * 10**6) | indent(10**6)", "range(10**6) | join('x' * 10**6)", "('a' * 10**6) | regex_replace('a', 'b' * 10**6)",
		"range(10**6) | list | to_json(indent=10**6)", "('a ' * 10**4) | wordwrap(1, wrapstring='x' * 10**6)",
	} {
		if _, err := eval(expr); err == nil || !strings.Contains(err.Error(), "limit") {
			t.Errorf("%s: got %v", expr, err)
		}
	}
}

func TestSetFiltersObeySetAlgebra(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 300 {
		lists := [2]*value.List{value.NewList(), value.NewList()}
		for range random.IntN(120) {
			n := random.IntN(80) - 5
			lists[random.IntN(2)].Append([]Value{n, strconv.Itoa(n), value.DictOf("n", n)}[round%3])
		}
		for _, law := range []string{
			"a | difference(b) | union(a | intersect(b)) | symmetric_difference(a) == []",
			"a | union(b) | length == (a + b) | unique | length",
			"a | symmetric_difference(b) | length == a | union(b) | length - a | intersect(b) | length",
			"a | select('in', b) | unique | length == a | intersect(b) | length",
			"a | difference(b) is subset(a)",
		} {
			if got, err := eval(law, "a", lists[0], "b", lists[1]); got != true {
				t.Fatalf("%s is %v (%v) for %s and %s", law, got, err, value.Repr(lists[0]), value.Repr(lists[1]))
			}
		}
	}
}

func TestErrorsLeaveSecretsOut(t *testing.T) {
	for _, expr := range []string{"v | dict2items", "v | from_json", "v | b64decode", "v | round", "v | password_hash('nope')", "[v] | items2dict"} {
		if _, err := eval(expr, "v", "hunter2"); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", expr, err)
		}
	}
}

func BenchmarkFilters(b *testing.B) {
	const size = 100_000
	names, numbers, users := value.NewList(), value.NewList(), value.NewList()
	for i := range size {
		n := i * 7919 % size
		numbers.Append(n)
		names.Append(fmt.Sprintf("Host-%d.example.org", n))
		users.Append(value.DictOf("name", names.At(i), "uid", n, "groups", value.NewList("adm", "users")))
	}
	for _, expr := range []string{
		"names | unique", "users | unique", "names | difference(names[::2])", "numbers | union(numbers)", "names | select('in', names)",
		"users | sort(attribute='name')", "users | selectattr('uid', 'gt', 5) | map(attribute='name') | join(',')",
		"names | map('regex_replace', '^(\\w+)-', '\\\\1_')", "names | select('match', 'Host-1')", "names | map('lower')",
		"numbers | map('string') | map('int')", "numbers | select | select('version', '500.1', '>')", "names | map('b64encode') | map('b64decode')",
		"users | to_nice_yaml", "users | to_nice_json | from_json", "users | items2dict('name', 'uid') | combine({'a': 1}) | dict2items",
	} {
		b.Run(strings.ReplaceAll(expr, " ", ""), func(b *testing.B) {
			for b.Loop() {
				if _, err := eval("("+expr+") | length", "names", value.Freeze(names), "numbers", value.Freeze(numbers), "users", value.Freeze(users)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
