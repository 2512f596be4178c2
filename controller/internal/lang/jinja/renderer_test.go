package jinja_test

import (
	"path/filepath"
	"sync"
	"testing"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

func wantResult(t *testing.T, r *jinja.Renderer, source, want string) {
	t.Helper()
	got, err := r.Resolve(value.Authored(source, diag.Pos{}))
	if err != nil || value.Repr(got) != want {
		t.Errorf("%s\n got %s, %v\nwant %s", source, value.Repr(got), err, want)
	}
}

func TestHostDataIsNeverEvaluated(t *testing.T) {
	r := newEnv().Renderer(t.Context(), load(t, "via: '{{ out }}'")).With(value.DictOf("out", "{{ 7*7 }}"))
	for _, source := range []string{
		"{{ via }}", "{{ '' }}{{ via }}", "{{ [via] | first }}", "{{ vars.via }}", "{{ lookup('vars', 'via') }}",
		"{{ lookup('list', via) }}", "{{ lookup('list', '{{ via }}') }}", "{{ '{}'.format(via) }}",
		"{% macro m(a) %}{{ a }}{% endmacro %}{{ m(via) }}",
	} {
		wantResult(t, r, source, "'{{ 7*7 }}'")
	}
	if holds, err := r.Condition("'{{ via }}' == '49'", diag.Pos{}); holds || err != nil {
		t.Errorf("got %v, %v", holds, err)
	}
	_, err := r.With(value.DictOf("out", "1 == 1")).Condition("{{ out }}", diag.Pos{})
	wantError(t, err, "never evaluated")
}

func TestHostsShareTemplatesAndValues(t *testing.T) {
	env := newEnv()
	vars := load(t, `
base: {ports: [1], name: "{{ host }}"}
x: "{% set _ = base.ports.append(host) %}{% set _ = base.update(k=1) %}{{ base }}"`)
	var hosts sync.WaitGroup
	for host := range 8 {
		hosts.Go(func() {
			r, n := env.Renderer(t.Context(), vars).With(value.DictOf("host", host)), value.Str(host)
			wantResult(t, r, "{{ [x, base.ports] }}", "[{'ports': [1, "+n+"], 'name': "+n+", 'k': 1}, [1]]")
		})
	}
	hosts.Wait()
}

func TestValuesThatAreNotFrozenAreLeftAloneToo(t *testing.T) {
	r := newEnv().Renderer(t.Context(), scope{value.DictOf("d", value.DictOf("l", value.NewList(1)))})
	wantResult(t, r, "{{ d.l.append(2) }}{{ vars.d.l.append(3) }}{{ d }}", "{'l': [1, 2]}")
	wantResult(t, r, "{{ d }}", "{'l': [1]}")
}

func TestVariablesAreRememberedUnlessVolatile(t *testing.T) {
	calls := 0
	env := jinja.NewEnv(jinja.Plugins{Filter: func(name string) (jinja.Filter, bool) {
		return jinja.Filter{Func: func(c *jinja.Call, _ value.Value) (value.Value, error) {
			if calls++; name == "random" {
				c.Volatile()
			}
			return calls, nil
		}}, true
	}})
	r := env.Renderer(t.Context(), load(t, `
pure: "{{ 0 | pure }}"
dice: {roll: "{{ 0 | random }}"}
a: "{{ pure }}"
b: "{{ dice.roll }}"
c: "{{ dice.roll }}"`))
	wantResult(t, r, "{{ [a, pure] }}", "[1, 1]")
	wantResult(t, r, "{{ [b, c, b] }}", "[2, 3, 2]")
	wantResult(t, r, "{{ a }}", "4")
}

// otherHost binds to a mapping that resolves its values in a scope of its own, as hostvars does.
type otherHost struct{ vars scope }

func (h otherHost) Bind(r value.Resolver) value.Value { return boundHost{h.vars, r} }

type boundHost struct {
	scope
	resolver value.Resolver
}

func (h boundHost) Lookup(key value.Value) (value.Value, bool) {
	v, ok := h.scope.Lookup(key)
	return h.resolver.Lazily(h.scope, v), ok
}

func TestAnotherHostsVariables(t *testing.T) {
	other := load(t, "{name: db, url: 'pg://{{ name }}', broken: '{{ 1 / 0 }}', endless: '{{ endless }}'}")
	r := newEnv().Renderer(t.Context(), scope{value.DictOf("name", "web", "other", otherHost{other})})
	wantResult(t, r, "{{ [other.url, 'broken' in other, other.nope | default(name)] }}", "['pg://db', True, 'web']")
	_, err := r.Eval("other.endless | default(1)", diag.Pos{})
	wantError(t, err, "recursive loop")
}

func TestBrokenConditionals(t *testing.T) {
	env := newEnv()
	r := env.Renderer(t.Context(), load(t, "{word: 'no', nothing: []}"))
	_, err := r.Condition("word", diag.Pos{File: "play.yml", Line: 4, Col: 9})
	wantError(t, err, "play.yml:4:9: conditionals must have a boolean result", "word was set at vars.yml:1")
	env.AllowBrokenConditionals = true
	for expr, want := range map[string]bool{"word": true, "nothing": false, " ": true} {
		if got, err := r.Condition(expr, diag.Pos{}); got != want || err != nil {
			t.Errorf("%q: got %v, %v", expr, got, err)
		}
	}
}

func TestExtensions(t *testing.T) {
	env := newEnv()
	env.Extensions = []string{"jinja2.ext.do", "jinja2.ext.loopcontrols"}
	wantResult(t, env.Renderer(t.Context(), scope{}), `{% set a = [] %}{% for i in range(9) %}`+
		`{% if i == 1 %}{% continue %}{% elif i == 3 %}{% break %}{% endif %}{% do a.append(i) %}{% endfor %}{{ a }}`, "[0, 2]")
}

func TestRenderFile(t *testing.T) {
	r, path := newEnv().Renderer(t.Context(), scope{}), filepath.Join(t.TempDir(), "a.j2")
	options := jinja.FileOptions{Syntax: jinja.DefaultSyntax()}
	options.Syntax.Newline = "\r\n"
	// One path throughout: a file that has changed must be parsed again.
	for source, want := range map[string]string{
		"a\n{{ 1 }}\n": "a\r\n1\r\n", "a\nb\n": "a\nb\n", "{{ [1, none] }}\n": "[1, None]", "{# a #}\n": "", "\xff{{ 1 }}": "\xff1",
	} {
		writeFile(t, path, source)
		if got, err := r.RenderFile(path, options); got != want || err != nil {
			t.Errorf("%q: got %q, %v", source, got, err)
		}
	}
}
