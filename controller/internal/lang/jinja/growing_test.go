package jinja_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// Each of these would pass the limit of steps if its work grew with the square of its size.
func TestBuildingIsLinear(t *testing.T) {
	const loop = "{% set n = namespace(s='', t='', l=[]) %}{% for i in range(100000) %}"
	for source, want := range map[string]string{
		loop + "{% set n.s = n.s ~ 'server ' ~ (i % 10) ~ ' check\n' %}{% endfor %}{{ n.s | length }}":                "1500000",
		loop + "{% set n.s = n.s + 'ab' * 5 + 'é' %}{% set n.t = n.t ~ 'abcdefghij' %}{% endfor %}{{ n.s | length }}": "1100000",
		loop + "{% set n.l = n.l + [i] %}{% endfor %}{{ n.l | sum }}":                                                 "4999950000",
		loop + "{% set n.l = n.l + [[i]] %}{% set _ = n.l[-1].append(1) %}{% endfor %}{{ n.l | map('last') | sum }}":  "100000",
		loop + "{% set n.s = n.s + ('<' | e) %}{% endfor %}{{ n.s | length }}":                                        "400000",
	} {
		wantResult(t, newEnv().Renderer(t.Context(), scope{}), source, want)
	}
}

func TestCopyingIsCheapEnoughForOtherWaysToBuild(t *testing.T) {
	const source = "{% set n = namespace(s='') %}{% for i in range(2500) %}{% set n.s = ['x' * 600, n.s] | join %}{% endfor %}{{ n.s | length }}"
	wantResult(t, newEnv().Renderer(t.Context(), scope{}), source, "1500000")
}

func TestEarlierVersionsStayAsTheyWere(t *testing.T) {
	r := newEnv().Renderer(t.Context(), scope{})
	wantResult(t, r, "{% set a = 'x' * 300 ~ 'a' %}{% set b = a ~ 'b' %}{% set c = a ~ 'c' %}{% set d = b + 'd' %}"+
		"{{ [a[300:], b[300:], c[300:], d[300:]] == ['a', 'ab', 'ac', 'abd'] }}", "True")
	wantResult(t, r, "{% set a = [0] * 70 + [1] + [2] %}{% set b = a + [3] %}{% set c = a + [4] %}"+
		"{% set _ = a.append(5) %}{% set _ = b.append(6) %}{% set d = b + [7] %}{% set _ = b.append(8) %}"+
		"{{ [a[72:], b[72:], c[72:], d[72:]] }}", "[[5], [3, 6, 8], [4], [3, 6, 7]]")
}

func TestLongSumsChangeTheirOwnItems(t *testing.T) {
	r := newEnv().Renderer(t.Context(), load(t, "l: [[]]"))
	wantResult(t, r, "{% set a = l * 70 + l %}{% set b = a + l %}{% set _ = b[0].append(1) %}{% set _ = a[1].append(2) %}"+
		"{% set _ = a.pop() %}{% set _ = a.append(3) %}{{ [a[:2], b[:2], a[70:], b[70:]] }}",
		"[[[], [2]], [[1], []], [3], [[], []]]")
}

func TestCharactersOfLongText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		letters := make([]string, 1+random.IntN(400))
		for i := range letters {
			letters[i] = []string{"a", "é", "日", "😀", "\xff"}[random.IntN(5)]
		}
		from := random.IntN(len(letters))
		to := from + random.IntN(len(letters)-from+1)
		want := []string{letters[from], letters[from], strings.Join(letters[from:to], "")}
		vars := load(t, fmt.Sprintf("{from: %d, to: %d}", from, to))
		r := newEnv().Renderer(t.Context(), vars).With(value.DictOf("s", strings.Join(letters, ""), "want", value.ListOf(want)))
		wantResult(t, r, "{{ [s[from], s[from - s | length], s[from:to]] == want and s[::-1][::-1] == s }}", "True")
	}
}

func TestRunawayMemoryIsRefused(t *testing.T) {
	const loop = "{% set l = [] %}{% for i in range(1200) %}"
	_, err := resolveX(t, `x: "`+loop+`{% set _ = l.append('x' * 1000000) %}{% endfor %}"`)
	wantError(t, err, "vars.yml:", "256 MiB")
	if _, err := resolveX(t, `x: "`+loop+`{% set dropped = 'x' * 500000 %}{% endfor %}"`); err != nil {
		t.Errorf("what a template has dropped counts against it: %v", err)
	}
}
