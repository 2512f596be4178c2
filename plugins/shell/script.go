package shell

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/drover-project/drover/internal/py/shlex"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

func raw(ctx context.Context, t *sdk.Task, args spec.Raw) (sdk.Result, error) {
	if t.CheckMode() {
		return sdk.Result{Skipped: true}, nil
	}
	return runExactly(ctx, t, args.Executable, args.Cmd, "")
}

func script(ctx context.Context, t *sdk.Task, args spec.Script) (sdk.Result, error) {
	words, err := shlex.Split(args.Cmd)
	if err != nil {
		return sdk.Result{}, fmt.Errorf("can't split the script's arguments into words: %w", err)
	}
	if len(words) == 0 {
		return sdk.Result{}, errors.New("no script given")
	}
	if path, state := unmetGuard(args.Guards); path != "" {
		option := "removes"
		if state == "exists" {
			option = "creates"
		}
		return sdk.Result{Skipped: true, Values: sdk.NewValues("msg", fmt.Sprintf("%s %s, matching %s option", path, state, option))}, nil
	}
	if t.CheckMode() {
		if args.Creates != "" || args.Removes != "" {
			return sdk.Result{Changed: true}, nil
		}
		return sdk.Result{Skipped: true, Values: sdk.NewValues("msg", "Check mode is not supported for this task.")}, nil
	}
	if err := checkDir(args.Chdir); err != nil {
		return sdk.Result{}, err
	}
	content, err := t.Open(ctx, 0)
	if err != nil {
		return sdk.Result{}, err
	}
	path, remove, err := stage(t, filepath.Base(words[0]), content)
	if err != nil {
		return sdk.Result{}, err
	}
	defer remove()
	// A shell reads the arguments, and runs a script that has no #! line itself.
	line := args.Executable + " " + shlex.Quote(path) + afterFirstWord(args.Cmd, words[0])
	return runExactly(ctx, t, "", line, string(args.Chdir))
}

// afterFirstWord returns the rest of line as it was written.
func afterFirstWord(line, first string) string {
	for i, c := range line {
		if !strings.ContainsRune(" \t\r\n", c) {
			continue
		}
		if words, err := shlex.Split(line[:i]); err == nil && len(words) == 1 && words[0] == first {
			return " " + strings.TrimSpace(line[i:])
		}
	}
	return ""
}

// runExactly runs a command line, and keeps its output to the last byte.
func runExactly(ctx context.Context, t *sdk.Task, executable, line, dir string) (sdk.Result, error) {
	result := sdk.Result{HasOutput: true}
	exit, err := runLine(ctx, t, executable, line, sdk.Command{Dir: dir, Stdout: t.Stdout(), Stderr: t.Stderr()})
	if err != nil {
		return result, startFailure(err)
	}
	result.Changed, result.Values = true, sdk.NewValues("rc", exit.Code)
	if exit.Code != 0 {
		return result, sdk.Fail("non-zero return code")
	}
	return result, nil
}
