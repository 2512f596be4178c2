package jinja_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/lookups"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/lang/yaml"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/internal/diag"
)

// scope is a set of variables that knows where each was set.
type scope struct{ *value.Dict }

func (s scope) Var(name string) (value.Value, bool) { return s.Get(name) }

func (s scope) Names() (names []string) {
	for _, key := range s.Keys() {
		names = append(names, value.Str(key))
	}
	return names
}

func (s scope) Origin(name string) (diag.Pos, bool) {
	pos, _ := s.Where(name)
	return pos, s.Has(name)
}

type plainFiles struct{}

func (plainFiles) Bytes(path string) ([]byte, error) { return os.ReadFile(path) }

func (plainFiles) IsVault(string) bool { return false }

func builtins() jinja.Plugins {
	return lookups.New(lookups.Deps{Files: plainFiles{}, Config: config.Default()}).Plugins()
}

func newEnv() *jinja.Env { return jinja.NewEnv(builtins()) }

// load reads variables as a user's file vars.yml.
func load(t testing.TB, text string) scope {
	t.Helper()
	v, err := yaml.Parse([]byte(text), "vars.yml")
	if err != nil {
		t.Fatal(err)
	}
	vars, _ := v.(*value.Dict)
	return scope{vars}
}

// recorded is one case that scripts/record_templates.py ran under Ansible.
type recorded struct {
	ID, Template, Mode string
	Files              map[string]string
	Vars, Want         json.RawMessage
	Error              bool
	// Differs says why Drover gives another answer.
	Differs string
}

func readCases(t testing.TB) (cases []recorded) {
	t.Helper()
	paths, _ := filepath.Glob("../../../../tests/conformance/templates*.jsonl")
	if len(paths) == 0 {
		t.Fatal("no recorded cases")
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for line := range bytes.Lines(data) {
			var c recorded
			if err := json.Unmarshal(line, &c); err != nil {
				t.Fatalf("%s: %v", path, err)
			}
			c.ID = filepath.Base(path) + "/" + c.ID
			cases = append(cases, c)
		}
	}
	return cases
}

func writeFile(t testing.TB, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func (c recorded) run(ctx context.Context, t *testing.T, env *jinja.Env, vars scope) (value.Value, error) {
	t.Helper()
	r, source, pos := env.Renderer(ctx, vars), c.Template, diag.Pos{File: "play.yml", Line: 1, Col: 1}
	if c.Files != nil || c.Mode == "file" {
		dir := t.TempDir()
		for name, text := range c.Files {
			writeFile(t, filepath.Join(dir, name), text)
		}
		if c.Mode == "file" {
			writeFile(t, filepath.Join(dir, "main.j2"), source)
			source = "{{ lookup('template', 'main.j2') }}"
		}
		r = r.With(value.DictOf("playbook_dir", dir, "ansible_search_path", value.NewList(dir)))
	}
	if c.Mode == "when" {
		return r.Condition(source, pos)
	}
	return r.Resolve(value.Authored(source, pos))
}

func TestRecordedCases(t *testing.T) {
	env := newEnv()
	for _, c := range readCases(t) {
		t.Run(c.ID, func(t *testing.T) {
			vars := load(t, string(c.Vars))
			before := value.Repr(vars.Dict)
			got, err := c.run(t.Context(), t, env, vars)
			if after := value.Repr(vars.Dict); after != before {
				t.Errorf("%q changed its variables to %s", c.Template, after)
			}
			switch mismatch := c.compare(got, err); {
			case mismatch != "" && c.Differs == "":
				t.Errorf("%q\n%s", c.Template, mismatch)
			case mismatch == "" && c.Differs != "":
				t.Errorf("%q now matches Ansible: remove its \"differs\"", c.Template)
			}
		})
	}
}

// compare describes how an outcome departs from Ansible's, if it does.
func (c recorded) compare(got value.Value, err error) string {
	switch {
	case c.Error && err == nil:
		return fmt.Sprintf(" got %s\nwant an error", value.Repr(got))
	case c.Error:
		return ""
	case err != nil:
		return fmt.Sprintf(" got %v\nwant %s", err, c.Want)
	}
	want, parseErr := value.FromJSON(c.Want)
	wantText, _ := value.ToJSON(want)
	gotText, err := value.ToJSON(got)
	if err = cmp.Or(parseErr, err); err != nil || !bytes.Equal(gotText, wantText) {
		return fmt.Sprintf(" got %s (%v)\nwant %s", gotText, err, c.Want)
	}
	return ""
}
