package jinja_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

// described gives an error as a user reads it.
func described(err error) string {
	if placed, ok := errors.AsType[*diag.Error](err); ok {
		return placed.Error() + "\n" + placed.Hint
	}
	return "not a *diag.Error: " + value.Str(err)
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if got := described(err); !strings.Contains(got, part) {
			t.Errorf("got  %s\nwant %s", got, part)
		}
	}
}

func resolveX(t *testing.T, vars string) (value.Value, error) {
	t.Helper()
	s := load(t, vars)
	return newEnv().Renderer(t.Context(), s).Resolve(s.Value("x"))
}

func TestErrorsSayWhereAndWhat(t *testing.T) {
	for vars, want := range map[string][]string{
		"port: 1\nx: a {{ prot }}":                                {"vars.yml:2:9: 'prot' is undefined, in `{{ prot }}`", "did you mean 'port'?"},
		"x: |\n  a\n  {% if true %}\n   {{ b }}{% endif %}":       {"vars.yml:4:7: 'b' is undefined"},
		"d: {name: 1}\nx: '{{ d.nmae }}'":                         {"vars.yml:2:10: object of type 'dict' has no attribute 'nmae'", "did you mean 'name'?"},
		"inner: '{{ gone }}'\nx: '{{ inner }}'":                   {"vars.yml:1:12: 'gone' is undefined", "needed by the template at vars.yml:2:5"},
		"d: {p: '80'}\nx: '{{ d.p + 1 }}'":                        {"vars.yml:2:12: unsupported operand type(s) for +: 'str' and 'int'", "d.p has the type str; d was set at vars.yml:1"},
		"count: 3\nx: '{% for i in count %}{% endfor %}'":         {"vars.yml:2:17: 'int' object is not iterable", "count was set at vars.yml:1"},
		"count: 3\nx: '{{ count | dict2items }}'":                 {"vars.yml:2:16: the filter 'dict2items' failed", "count has the type int"},
		"x: '{{ 1 | defualt(2) }}'":                               {"vars.yml:1:12: no filter named 'defualt'", "did you mean 'default'?"},
		"x: '{{ lookup(\"evn\", \"a\") }}'":                       {"no lookup named 'evn'", "did you mean 'env'?"},
		"x: '{{ \"a\" | indent(widht=2) }}'":                      {"unexpected keyword argument 'widht'", "did you mean 'width'?"},
		"x: 'a {% if true %} b'":                                  {"vars.yml:1:10: template syntax error: this 'if' has no 'endif'"},
		"x: '{% for a in [] %}{% endif %}'":                       {"unknown tag 'endif' (the 'for' at line 1 is still open)"},
		"x: '{{ a[{{ b }}] }}'":                                   {"an expression can't hold {{ }}"},
		"x: '{% do a.b() %}'":                                     {"jinja2_extensions = jinja2.ext.do"},
		"x: '{{ range(2) }}'":                                     {"vars.yml:1:5:", "add `| list`"},
		"x: '{{ undef(hint=\"set x in group_vars\") }}'":          {"vars.yml:1:8: set x in group_vars"},
		"x: '{% for a in [1] %}{{ loop.previtem }}.{% endfor %}'": {"vars.yml:1:31: there is no previous item"},
	} {
		_, err := resolveX(t, vars)
		wantError(t, err, want...)
	}
}

func TestErrorInIncludedFile(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "main.j2"), "#jinja2:lstrip_blocks:True\r\n{% include 'part.j2' %}\r\n")
	writeFile(t, filepath.Join(dir, "part.j2"), "a\r\né {{ 1 / 0 }}\r\n")
	_, err := newEnv().Renderer(t.Context(), scope{}).RenderFile(filepath.Join(dir, "main.j2"), jinja.FileOptions{})
	wantError(t, err, "part.j2:2:8: division by zero, in `{{ 1 / 0 }}`", "main.j2:1:1")
}

func TestOnlyUndefinedIsUndefined(t *testing.T) {
	for vars, want := range map[string]bool{
		"x: '{{ a }}'": true, "x: ['a{{ {}.b }}']": true, "x: '{{ a | upper }}'": true,
		"x: '{{ 1 / 0 }}'": false, "x: '{{ x }}'": false, "x: '{{ 1 +'": false,
	} {
		if _, err := resolveX(t, vars); err == nil || jinja.IsUndefined(err) != want {
			t.Errorf("%s: got %v", vars, err)
		}
	}
}

func TestLimits(t *testing.T) {
	const grow = "{% set n = namespace(v=[1]) %}{% for _ in range(5000) %}"
	for vars, want := range map[string]string{
		"x: '{{ y }}'\ny: '{{ x }}'":                                                     "recursive loop detected",
		"x: {a: '{{ x }}', b: '{{ x }}'}":                                                "recursive loop detected",
		"x: '{{ [y, z] }}'\ny: '{{ [x, z] }}'\nz: '{{ [x, y] }}'":                        "recursive loop detected",
		"x: '{% macro m() %}{{ m() }}{{ m() }}{% endmacro %}{{ m() }}'":                  "recursive loop detected",
		"x: '{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}'":                   "recursive loop detected",
		"x: '{% block a %}{{ self.a() }}{% endblock %}'":                                 "recursive loop detected",
		"x: '" + grow + "{% set n.v = [n.v] %}{% endfor %}{{ n.v }}'":                    "nested deeper",
		"x: '{{ " + strings.Repeat("(", 5000) + "1" + strings.Repeat(")", 5000) + " }}'": "nested deeper",
		"x: '{{ 1" + strings.Repeat("+1", 5000) + " }}'":                                 "nested deeper",
		"x: '{{ range(10 ** 12) | list }}'":                                              "4,194,304 items",
		"x: '{{ [1] * 10 ** 12 }}'":                                                      "4,194,304 items",
		"x: '{{ \"a\" * 10 ** 12 }}'":                                                    "128 MiB",
		"x: '{{ \"%999999999999d\" % 1 }}'":                                              "128 MiB",
		"x: '{{ \"a\".center(10 ** 12) }}'":                                              "128 MiB",
		"x: '{{ 9 ** (9 ** 9) }}'":                                                       "65,536 bits",
		"x: '{{ [\"a\" * 10 ** 6] * 10 ** 6 }}'":                                         "50 million steps",
	} {
		_, err := resolveX(t, vars)
		wantError(t, err, "vars.yml:", want)
	}
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := newEnv().Renderer(ctx, scope{}).Resolve(value.Authored("{% for a in range(99999) %}{% endfor %}", diag.Pos{}))
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestCheckListsPlugins(t *testing.T) {
	uses, err := jinja.Check("{{ a | b.c }}\n{{ q('env') is defnied }}", diag.Pos{File: "f", Line: 3, Col: 5})
	var got []string
	for _, use := range uses {
		got = append(got, string(use.Kind)+" "+use.Name+" "+use.Pos().String())
	}
	if want := "filter b.c f:3:12, lookup env f:4:10, test defnied f:4:20"; err != nil || strings.Join(got, ", ") != want {
		t.Fatalf("got %v, %v", got, err)
	}
	wantError(t, newEnv().Verify(uses[2]), "f:4:20: no test named 'defnied'", "did you mean 'defined'?")
}
