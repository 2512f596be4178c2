package shell_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/sdktest"
	"github.com/drover-project/drover/plugins/shell"
)

func TestModules(t *testing.T) {
	dir := t.TempDir()
	if err := os.Symlink("/bin/sh", dir+"/only-here"); err != nil {
		t.Fatal(err)
	}
	v := sdk.NewValues
	for name, c := range map[string]struct {
		module     string
		args, want sdk.Values
		check      bool
		script     string
		stdout     string
	}{
		"expansion":       {module: "command", args: v("argv", []any{"echo", 1, true, "~", "${HOME}x", "$NOPE"}), stdout: "1 True /h /hx $NOPE\n"},
		"the task's PATH": {module: "command", args: v("_raw_params", "only-here -c 'echo a'"), want: v("cmd", []any{"only-here", "-c", "echo a"}), stdout: "a\n"},
		"no such program": {module: "command", args: v("cmd", "nosuch a"), want: v("rc", 2, "changed", false, "failed", true, "cmd", "nosuch a")},
		"not executable":  {module: "command", args: v("cmd", "/etc/passwd"), want: v("rc", 13)},
		"bad chdir":       {module: "command", args: v("cmd", "true", "chdir", "/nope"), want: v("rc", nil, "failed", true)},
		"creates":         {module: "command", args: v("cmd", "false", "chdir", dir, "creates", "only-*"), want: v("changed", false, "stdout", "skipped, since only-* exists")},
		"removes":         {module: "shell", args: v("cmd", "false", "removes", "/nope"), want: v("msg", "Did not run command since '/nope' does not exist")},
		"check mode":      {module: "shell", args: v("cmd", "echo"), check: true, want: v("skipped", true, "changed", false)},
		"guarded check":   {module: "shell", args: v("cmd", "echo", "creates", "/nope"), check: true, want: v("skipped", nil, "changed", true)},
		"killed":          {module: "shell", args: v("cmd", "kill -9 $$"), want: v("rc", -9, "changed", true, "msg", "non-zero return code")},
		"stdin":           {module: "shell", args: v("cmd", "cat", "stdin", "a"), stdout: "a\n"},
		"long body":       {module: "shell", args: v("cmd", strings.Repeat(": padding\n", 30000)+"cat", "stdin", "a"), stdout: "a\n"},
		"raw":             {module: "raw", args: v("_raw_params", "echo a; exit 2"), want: v("rc", 2, "failed", true), stdout: "a\n"},
		"no #! line":      {module: "script", args: v("cmd", "'my dir/s.sh' 'a b' $HOME"), script: `echo "$1,$2,${0##*/}"`, stdout: "a b,/h,s.sh\n"},
		"interpreter":     {module: "script", args: v("cmd", "s.txt", "executable", "tail -n 1"), script: "a\nb\n", stdout: "b\n"},
		"script's guard":  {module: "script", args: v("cmd", "s.sh", "creates", "/"), want: v("skipped", true, "msg", "/ exists, matching creates option")},
		"ping":            {module: "ping", check: true, want: v("ping", "pong", "changed", false)},
	} {
		t.Run(name, func(t *testing.T) {
			modules, scratch := shell.Modules(), t.TempDir()
			module := modules[slices.IndexFunc(modules, func(m sdk.Module) bool { return m.Name == c.module })]
			reply := sdktest.Run(t, module, sdktest.Call{
				Args: c.args, Check: c.check, Sources: [][]byte{[]byte(c.script)},
				Env: []string{"HOME=/h", "TMPDIR=" + scratch, "PATH=" + dir + ":" + os.Getenv("PATH")},
			})
			for _, want := range c.want {
				if diff := cmp.Diff(want.Value, reply.Values.Get(want.Key)); diff != "" {
					t.Errorf("%s: %s", want.Key, diff)
				}
			}
			if left, _ := os.ReadDir(scratch); reply.Stdout != c.stdout || len(left) > 0 {
				t.Errorf("printed %q and left %v: %s", reply.Stdout, left, reply.Msg)
			}
		})
	}
}
