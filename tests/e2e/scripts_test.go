// Package e2e runs the scripts under testdata, which read like what a user types.
package e2e

import (
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/drover-project/drover/internal/testkit"
)

func TestScripts(t *testing.T) {
	areas, err := filepath.Glob("testdata/*")
	if err != nil {
		t.Fatal(err)
	}
	path := testkit.Environ(t)[0]
	for _, area := range areas {
		t.Run(filepath.Base(area), func(t *testing.T) {
			t.Parallel()
			testscript.Run(t, testscript.Params{
				Dir:                 area,
				RequireExplicitExec: true,
				Setup: func(env *testscript.Env) error {
					env.Vars = append(env.Vars, path, "HOME="+env.WorkDir, "CHECKOUT="+testkit.Root(t))
					env.Values[testKey{}] = env.T()
					return nil
				},
				Cmds: map[string]func(*testscript.TestScript, bool, []string){"need": need},
			})
		})
	}
}

type testKey struct{}

// need is the command "need PROGRAM...", for extras. The word root asks for root.
func need(ts *testscript.TestScript, _ bool, extras []string) {
	t, ok := ts.Value(testKey{}).(testing.TB)
	if !ok {
		ts.Fatalf("need works only under go test")
	}
	for _, extra := range extras {
		if extra == "root" {
			testkit.NeedRoot(t)
		} else {
			testkit.NeedProgram(t, extra)
		}
	}
}
