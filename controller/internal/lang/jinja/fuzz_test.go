package jinja_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/diag"
)

func seed(f *testing.F) {
	f.Helper()
	for _, c := range readCases(f) {
		f.Add(c.Template)
	}
}

func FuzzParse(f *testing.F) {
	seed(f)
	f.Fuzz(func(t *testing.T, source string) {
		_, fileErr := jinja.CheckFile(source, "f", jinja.DefaultSyntax())
		_, conditionErr := jinja.CheckCondition(source, diag.Pos{File: "f", Line: 1, Col: 1})
		for _, err := range []error{fileErr, conditionErr} {
			if placed, ok := errors.AsType[*diag.Error](err); err != nil && (!ok || placed.Pos.Line == 0) {
				t.Errorf("the error has no line: %v", err)
			}
		}
	})
}

func FuzzEvaluate(f *testing.F) {
	seed(f)
	vars := load(f, `{l: [1, 2, 3], d: {a: 1, b: x}, s: héllo, "n": null, half: {ok: 1.5, bad: "{{ nope }}"}, nest: {k: [1], m: {x: 2024-02-28}}}`)
	before := value.Repr(vars.Dict)
	// With no lookups and no files, nothing that is tried can reach the machine.
	plugins := builtins()
	plugins.Lookup = nil
	env := jinja.NewEnv(plugins)
	env.Extensions = []string{"jinja2.ext.do", "jinja2.ext.loopcontrols"}
	env.ReadFile = func(string) ([]byte, error) {
		return []byte("{% macro f(a) %}{{ a }}{% endmacro %}{% block a %}{{ l }}{% endblock %}"), nil
	}
	f.Fuzz(func(t *testing.T, source string) {
		if strings.Contains(source, "glob") || strings.Contains(source, "_hash") || strings.Contains(source, "vault") {
			t.Skip("slow by design")
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		got, err := env.Renderer(ctx, vars).Resolve(value.Authored(source, diag.Pos{File: "f", Line: 1, Col: 1}))
		if _, placed := errors.AsType[*diag.Error](err); err != nil && !placed || value.IsRaw(got) {
			t.Errorf("got %s, %v", value.Repr(got), err)
		}
		if value.Repr(vars.Dict) != before {
			t.Error("the variables changed")
		}
	})
}
