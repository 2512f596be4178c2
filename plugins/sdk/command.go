package sdk

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/wire"
)

// Command is a child process to run.
type Command struct {
	// Argv[0] is looked up in the task's PATH, unless it holds a slash.
	Argv []string
	Dir  string
	// Env adds KEY=VALUE to the task's environment.
	Env []string
	// Stdin is empty unless set.
	Stdin io.Reader
	// Stdout and Stderr are captured in the Exit unless set. Task.Stdout and Task.Stderr stream them.
	Stdout, Stderr io.Writer
	// Finish lets the child run to its end when the task is cancelled, as a package manager must.
	Finish bool
}

// Exit is how a child ended.
type Exit struct {
	// Code is the exit status, or minus the signal that killed the child.
	Code           int
	Stdout, Stderr []byte
}

// Run runs a child to its end, and is the only way that a module should start
// one. A non-zero exit is not an error. If ctx ends first, the child and its
// process group are stopped, and the Exit comes with ctx's error.
func (t *Task) Run(ctx context.Context, command Command) (Exit, error) {
	if len(command.Argv) == 0 {
		return Exit{}, errors.New("no command given")
	}
	if command.Finish {
		if err := t.BeginChange(); err != nil {
			return Exit{}, err
		}
	}
	env := t.env
	if command.Env != nil {
		env = withEnv(env, command.Env)
	}
	path, err := lookPath(command.Argv[0], command.Dir, searchPath(env))
	if err != nil {
		return Exit{}, err
	}
	var stdout, stderr capture
	if command.Stdout == nil {
		command.Stdout = &stdout
	}
	if command.Stderr == nil {
		command.Stderr = &stderr
	}
	code, err := t.family.run(ctx, path, env, &command)
	return Exit{Code: code, Stdout: stdout.Bytes(), Stderr: stderr.Bytes()}, err
}

// Output runs a child and returns its stdout. A non-zero exit is a Failure with rc, stdout and stderr.
func (t *Task) Output(ctx context.Context, argv ...string) ([]byte, error) {
	exit, err := t.Run(ctx, Command{Argv: argv})
	if err == nil {
		err = exit.Err(argv[0])
	}
	return exit.Stdout, err
}

// Err is nil for a zero exit, and otherwise a Failure with rc, stdout and stderr.
func (e Exit) Err(program string) error {
	if e.Code == 0 {
		return nil
	}
	msg := fmt.Sprintf("%s exited with status %d", program, e.Code)
	if cause := bytes.TrimSpace(e.Stderr); len(cause) > 0 {
		msg += ": " + string(cause[max(0, len(cause)-1000):])
	}
	return Fail(msg, "rc", e.Code, "stdout", e.Stdout, "stderr", e.Stderr)
}

// LookPath finds a program in the task's PATH, or else in the sbin folders.
func (t *Task) LookPath(name string) (string, error) {
	return lookPath(name, "", searchPath(t.env)+":/sbin:/usr/sbin:/usr/local/sbin")
}

func searchPath(env []string) string {
	path, _ := lookupEnv(env, "PATH")
	return cmp.Or(path, "/usr/bin:/bin")
}

func lookPath(name, dir, search string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	cause := syscall.ENOENT
	for folder := range strings.SplitSeq(search, ":") {
		path := filepath.Join(folder, name)
		if !filepath.IsAbs(path) {
			path, _ = filepath.Abs(filepath.Join(dir, path))
		}
		if info, err := os.Stat(path); err != nil || info.IsDir() {
			continue
		}
		if unix.Access(path, unix.X_OK) == nil {
			return path, nil
		}
		cause = syscall.EACCES
	}
	return "", &fs.PathError{Op: "run", Path: name, Err: cause}
}

// capture is a buffer that refuses to grow without end.
type capture struct{ bytes.Buffer }

func (c *capture) Write(data []byte) (int, error) {
	if c.Len()+len(data) > wire.MaxOutput {
		return 0, fmt.Errorf("the output is over the limit of %d MiB", wire.MaxOutput>>20)
	}
	return c.Buffer.Write(data)
}
