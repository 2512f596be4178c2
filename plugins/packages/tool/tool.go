// Package tool is what the modules of all package managers share.
package tool

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/sdk/web"
	"github.com/drover-project/drover/plugins/spec"
)

// Env adds to extra what makes a manager speak the English that modules read.
func Env(extra ...string) []string {
	return append([]string{"LANG=C.UTF-8", "LC_ALL=C.UTF-8", "LANGUAGE=C"}, extra...)
}

// Query returns what a command that changes nothing prints. A non-zero exit is an error.
func Query(ctx context.Context, t *sdk.Task, argv ...string) (string, error) {
	exit, err := t.Run(ctx, sdk.Command{Argv: argv, Env: Env()})
	if err == nil {
		err = exit.Err(argv[0])
	}
	return string(exit.Stdout), err
}

// Transact runs a command that a cancel must not cut short. Its output is shown live, and returned too.
func Transact(ctx context.Context, t *sdk.Task, command sdk.Command) (sdk.Exit, error) {
	return TransactShowing(ctx, t, command, t.Stderr())
}

// TransactShowing is Transact with another place to show the errors.
func TransactShowing(ctx context.Context, t *sdk.Task, command sdk.Command, shown io.Writer) (sdk.Exit, error) {
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = io.MultiWriter(&stdout, t.Stdout()), io.MultiWriter(&stderr, shown)
	command.Finish = true
	exit, err := t.Run(ctx, command)
	exit.Stdout, exit.Stderr = stdout.Bytes(), stderr.Bytes()
	return exit, err
}

// Sleep waits, unless the task ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// Names drops the spaces that come with "a, b".
func Names(given []string) []string {
	names := make([]string, len(given))
	for i, name := range given {
		names[i] = strings.TrimSpace(name)
	}
	return names
}

// IsURL tells an address from a path.
func IsURL(source string) bool {
	return strings.Contains(source, "://") && !strings.Contains(source, "\n")
}

// Scratch is a private directory that is made when it is first needed. Close it.
type Scratch struct {
	Task *sdk.Task
	dir  string
}

// Create makes a new file with that suffix.
func (s *Scratch) Create(suffix string) (_ *os.File, err error) {
	if s.dir == "" {
		// Packages can be large, and /tmp is often memory.
		if s.dir, err = os.MkdirTemp(cmp.Or(s.Task.Getenv("TMPDIR"), "/var/tmp"), "drover-packages-"); err != nil {
			return nil, err
		}
	}
	return os.CreateTemp(s.dir, "*"+suffix)
}

// Download returns the path of a new file with what is at address.
func (s *Scratch) Download(ctx context.Context, address, suffix string, verify bool) (string, error) {
	file, err := s.Create(suffix)
	if err != nil {
		return "", err
	}
	err = web.Download(ctx, s.Task, web.Request(s.Task, address, verify), file)
	return file.Name(), errors.Join(err, file.Close())
}

// Close removes the directory.
func (s *Scratch) Close() { _ = os.RemoveAll(s.dir) }

// Write returns what it takes for a file to have this content. Unless mode says otherwise, a new one is
// readable by all, whatever the umask: managers read their sources and keys as an unprivileged user.
func Write(ctx context.Context, t *sdk.Task, path string, content []byte, mode spec.Mode) ([]sdk.Change, error) {
	file, err := fileops.Inspect(t, path, true)
	if err != nil {
		return nil, err
	}
	if mode == "" && !file.Exists() {
		mode = "0644"
	}
	attrs, err := fileops.Resolve(ctx, t, spec.FileAttrs{Mode: mode})
	if err != nil {
		return nil, err
	}
	changes, err := file.ContentOnly().ChangesTo(ctx, content, fileops.Write{Attrs: attrs})
	if dir := filepath.Dir(file.Path); err == nil && !fileops.IsDir(dir) {
		makeDir := sdk.Change{Apply: func(ctx context.Context) error { return fileops.MakeDirs(ctx, dir, attrs.WithPerm(0o755)) }}
		changes = append([]sdk.Change{makeDir}, changes...)
	}
	return changes, err
}

// Remove returns what it takes for a file to be gone.
func Remove(t *sdk.Task, path string) ([]sdk.Change, error) {
	file, err := fileops.Inspect(t, path, false)
	if err != nil || !file.Exists() {
		return nil, err
	}
	return []sdk.Change{{
		Diff:  func() sdk.Diff { return file.Diff(nil, 0) },
		Apply: func(context.Context) error { return os.Remove(path) },
	}}, nil
}

// Read returns a file of settings or keys, which is empty if it is missing.
func Read(path string) ([]byte, error) {
	content, err := fileops.ReadFile(path, fileops.MaxRead)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

// Progress shows the last line that is written to it, for output that does not belong in the result.
type Progress struct{ Task *sdk.Task }

func (p Progress) Write(data []byte) (int, error) {
	if text := bytes.TrimSpace(data); len(text) > 0 {
		p.Task.Progress(string(text[bytes.LastIndexByte(text, '\n')+1:]), 0, 1)
	}
	return len(data), nil
}

// NotNative hands the task to Ansible's module.
func NotNative(manager string) error {
	return sdk.Decline("Drover has no native module for the package manager " + manager)
}

// Flags lists the options that are on, in order.
func Flags(options map[string]bool) (flags []string) {
	for flag, on := range options {
		if on {
			flags = append(flags, flag)
		}
	}
	slices.Sort(flags)
	return flags
}
