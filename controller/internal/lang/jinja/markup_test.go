package jinja_test

import (
	"strings"
	"testing"

	"github.com/drover-project/drover/controller/internal/lang/secret"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

func TestMarksAndBytesEndWithTheRendering(t *testing.T) {
	vars := load(t, `{text: "{{ '<' | e }}", data: "{{ 'a'.encode() }}", nested: "{{ {'k' | e: ['<' | safe, 'a'.encode()]} }}"}`)
	r := newEnv().Renderer(t.Context(), vars)
	for name, want := range map[string]string{"text": `'&lt;'`, "data": `'a'`, "nested": `{'k': ['<', 'a']}`} {
		lazy, _ := r.Var(name)
		resolved, err := r.Resolve(vars.Value(name))
		if err != nil || value.Repr(lazy) != want || value.Repr(resolved) != want {
			t.Errorf("%s: got %s and %s (%v), want %s", name, value.Repr(lazy), value.Repr(resolved), err, want)
		}
	}
}

func TestSecretsAreFollowedThroughMarksAndBytes(t *testing.T) {
	const password = "Zq<xw&é>Kv9'Jm"
	for _, expr := range []string{
		"p | e", "p | e | upper", "p | safe | forceescape", "('a' | safe) + p", "p + ('a' | safe)", "('%s' | safe) % p",
		"('{}' | safe).format(p)", "('-' | safe).join([p, p])", "(p | e)[2:]", "(p | e) | reverse", "p | tojson", "[p | e] | string",
		"(p | safe) | quote", "(p | safe).replace('q', 'y')", "('a' | safe).escape(p)", "p.encode() ~ ''", "p.encode() | b64encode",
		"p.encode().hex()", "p.encode()[1:]", "p.encode('utf-16').decode('utf-16')",
	} {
		env := newEnv()
		env.Secrets = &secret.Set{}
		env.Secrets.Add(password)
		got, err := env.Renderer(t.Context(), scope{value.DictOf("p", password)}).Eval(expr, diag.Pos{})
		if err != nil {
			t.Fatal(err)
		}
		shown := strings.ToLower(env.Secrets.Mask(value.Str(got)))
		if shown == strings.ToLower(value.Str(got)) || strings.Contains(shown, "kv9") {
			t.Errorf("%s shows %s", expr, shown)
		}
	}
}

func TestTemplateLookupKeepsTheMark(t *testing.T) {
	c := recorded{Template: "{{ lookup('template', 'a.j2') | e }}", Files: map[string]string{"a.j2": "{{ '<' | e }}"}}
	if got, err := c.run(t.Context(), t, newEnv(), scope{}); got != "&lt;" {
		t.Errorf("got %v (%v)", got, err)
	}
}

func TestBinaryTextCanBeDecoded(t *testing.T) {
	wantResult(t, newEnv().Renderer(t.Context(), load(t, "b: !!binary YWI=")), "{{ b.decode() == 'ab' }}", "True")
}
