package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/py/pyglob"
	"github.com/drover-project/drover/internal/py/shlex"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

const (
	defaultShell = "/bin/sh"
	// maxArgument is the longest single argument that Linux passes to a program.
	maxArgument = 128<<10 - 1
	timeFormat  = "2006-01-02 15:04:05.000000"
)

func command(ctx context.Context, t *sdk.Task, args spec.Command) (sdk.Result, error) {
	if args.Executable != "" {
		t.Warn("executable is no longer supported by the command module, so '%s' was not run; use the shell module", args.Executable)
	}
	words := args.Argv
	if words == nil {
		var err error
		if words, err = shlex.Split(args.Cmd); err != nil {
			return sdk.Result{}, fmt.Errorf("can't split the command into words: %w", err)
		}
	}
	return execute(t, args.Shell, words, len(words) == 0, func(child sdk.Command) (sdk.Exit, error) {
		for _, word := range words {
			if args.ExpandArgumentVars {
				word = t.ExpandPath(word)
			}
			child.Argv = append(child.Argv, word)
		}
		return t.Run(ctx, child)
	})
}

func shell(ctx context.Context, t *sdk.Task, args spec.Shell) (sdk.Result, error) {
	line, shown := args.Cmd, any(args.Cmd)
	if args.Argv != nil {
		line, shown = shlex.Join(args.Argv), args.Argv
	}
	return execute(t, args, shown, strings.TrimSpace(line) == "", func(child sdk.Command) (sdk.Exit, error) {
		return runLine(ctx, t, args.Executable, line, child)
	})
}

// runLine runs a command line in a shell. One that is too long to be an argument is read from a file.
func runLine(ctx context.Context, t *sdk.Task, executable, line string, child sdk.Command) (sdk.Exit, error) {
	child.Argv = []string{cmp.Or(executable, defaultShell), "-c", line}
	if len(line) > maxArgument {
		path, remove, err := stage(t, "command", strings.NewReader(line))
		if err != nil {
			return sdk.Exit{}, err
		}
		defer remove()
		child.Argv = []string{child.Argv[0], path}
	}
	return t.Run(ctx, child)
}

// execute is what command and shell share: the guards, check mode, and the return values.
func execute(t *sdk.Task, args spec.Shell, shown any, empty bool, run func(sdk.Command) (sdk.Exit, error)) (sdk.Result, error) {
	result := sdk.Result{HasOutput: true, TrimOutput: args.StripEmptyEnds}
	result.Values = sdk.NewValues("rc", nil, "cmd", shown, "start", nil, "end", nil, "delta", nil, "msg", "")
	if empty {
		return result, sdk.Fail("no command given; one of the following is required: free-form text, cmd or argv", "rc", 256, "cmd", nil)
	}
	if err := checkDir(args.Chdir); err != nil {
		return result, err
	}
	if path, state := unmetGuard(args.Guards); path != "" {
		verb := "Did"
		if t.CheckMode() {
			verb = "Would"
		}
		result.HasOutput = false
		stdout := fmt.Sprintf("skipped, since %s %s", path, state)
		result.Values.Update(sdk.NewValues("rc", 0, "msg", fmt.Sprintf("%s not run command since '%s' %s", verb, path, state),
			"stdout", stdout, "stderr", "", "stdout_lines", []string{stdout}, "stderr_lines", []string{}))
		return result, nil
	}
	if t.CheckMode() {
		result.Changed = args.Creates != "" || args.Removes != ""
		result.Skipped = !result.Changed
		result.Values.Update(sdk.NewValues("rc", 0, "msg", "Command would have run if not in check mode"))
		return result, nil
	}

	if err := t.BeginChange(); err != nil {
		return result, err
	}
	child := sdk.Command{Dir: string(args.Chdir), Stdout: t.Stdout(), Stderr: t.Stderr()}
	if args.Stdin != "" {
		child.Stdin = strings.NewReader(args.Stdin)
		if args.StdinAddNewline {
			child.Stdin = io.MultiReader(child.Stdin, strings.NewReader("\n"))
		}
	}
	start := time.Now()
	exit, err := run(child)
	if err != nil {
		if words, ok := shown.([]string); ok {
			result.Values.Set("cmd", shlex.Join(words))
		}
		return result, startFailure(err)
	}
	end := time.Now()
	result.Changed = true
	result.Values.Update(sdk.NewValues("rc", exit.Code, "start", start.Format(timeFormat), "end", end.Format(timeFormat), "delta", delta(end.Sub(start))))
	if exit.Code != 0 {
		return result, sdk.Fail("non-zero return code")
	}
	return result, nil
}

// startFailure gives a program that could not be started its errno as rc, which playbooks test.
func startFailure(err error) error {
	var errno syscall.Errno
	var path *fs.PathError
	if !errors.As(err, &path) || !errors.As(err, &errno) {
		return err
	}
	return sdk.Fail(fmt.Sprintf("Error executing command: %s: '%s'", sdk.Message(errno), path.Path), "rc", int(errno))
}

func checkDir(dir spec.Path) error {
	if dir == "" {
		return nil
	}
	if err := unix.Access(string(dir)+"/.", unix.X_OK); err != nil {
		return fmt.Errorf("Unable to change directory before execution: %s: %w", dir, err) //nolint:staticcheck // Playbooks match Ansible's words.
	}
	return nil
}

// unmetGuard returns the path that keeps a command from running, if any, and its state.
func unmetGuard(guards spec.Guards) (path, state string) {
	exists := func(pattern spec.Path) bool { return len(pyglob.GlobIn(string(guards.Chdir), string(pattern))) > 0 }
	switch {
	case guards.Creates != "" && exists(guards.Creates):
		return string(guards.Creates), "exists"
	case guards.Removes != "" && !exists(guards.Removes):
		return string(guards.Removes), "does not exist"
	}
	return "", ""
}

// delta writes a duration as Python does.
func delta(d time.Duration) string {
	const day = 24 * time.Hour
	clock := fmt.Sprintf("%d:%02d:%02d.%06d", d%day/time.Hour, d%time.Hour/time.Minute, d%time.Minute/time.Second, d%time.Second/time.Microsecond)
	switch days := int(d / day); days {
	case 0:
		return clock
	case 1:
		return "1 day, " + clock
	default:
		return fmt.Sprintf("%d days, %s", days, clock)
	}
}

// stage writes a script into a private folder. The caller starts nothing
// meanwhile, so no child can hold it open and make it "text file busy".
func stage(t *sdk.Task, name string, content io.Reader) (path string, remove func(), err error) {
	var dir string
	// A hardened host mounts its temporary folders noexec, which access(2) reports.
	// The first byte finds a full disk, so that a script can still be sent to clear it.
	for _, parent := range []string{t.Getenv("TMPDIR"), "/tmp", t.Getenv("HOME"), "/var/tmp", "/dev/shm", "/run"} {
		if parent == "" {
			continue
		}
		if dir, err = os.MkdirTemp(parent, ".drover-"); err != nil {
			continue
		}
		path = dir + "/" + name
		if err = os.WriteFile(path, []byte{0}, 0o700); err == nil {
			if err = unix.Access(path, unix.X_OK); err == nil {
				break
			}
		}
		_ = os.RemoveAll(dir)
	}
	if err != nil {
		return "", nil, fmt.Errorf("no temporary folder can hold a script; name one with TMPDIR in the task's environment: %w", err)
	}
	remove = func() { _ = os.RemoveAll(dir) }
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_TRUNC, 0)
	if err == nil {
		_, err = io.Copy(file, content)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		remove()
		return "", nil, fmt.Errorf("write the script: %w", err)
	}
	return path, remove, nil
}
