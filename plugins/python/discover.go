package python

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

// find returns the command that is to run a module, which is empty for a binary.
func (w *interpreters) find(ctx context.Context, t *sdk.Task, m spec.Bridged) ([]string, error) {
	if m.Discover {
		for _, name := range spec.Pythons(m.Candidates) {
			// Ansible looks in the login's PATH, so a task's own does not change the choice.
			if path, err := exec.LookPath(name); err == nil && w.works(ctx, t, path) {
				return []string{path}, nil
			}
		}
		return nil, fmt.Errorf("the module %s is not native, and needs Python, which this host lacks; "+
			"install python3 there, or set ansible_python_interpreter", m.Name)
	}
	if len(m.Interpreter) == 0 {
		return nil, nil
	}
	path, err := locate(t, t.ExpandPath(m.Interpreter[0]))
	if errors.Is(err, fs.ErrNotExist) {
		language := strings.TrimRight(filepath.Base(m.Interpreter[0]), "0123456789.")
		return nil, fmt.Errorf("the module %s needs the interpreter %s, which this host lacks; install it there, or set ansible_%s_interpreter",
			m.Name, m.Interpreter[0], language)
	}
	return slices.Concat([]string{path}, m.Interpreter[1:]), err
}

func locate(t *sdk.Task, program string) (string, error) {
	path, err := t.LookPath(program)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(path); err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// works tries a Python that is a script: a version manager leaves one in PATH for each version, active or not.
func (w *interpreters) works(ctx context.Context, t *sdk.Task, path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return true // It may be run without being read.
	}
	defer file.Close()
	if start, _ := io.ReadAll(io.LimitReader(file, 2)); string(start) != "#!" {
		return true
	}
	if env, _ := splitEnvironment(t); w.tried == nil || !slices.Equal(env, w.triedIn) {
		w.tried, w.triedIn = map[string]bool{}, env
	}
	works, known := w.tried[path]
	if !known {
		exit, err := t.Run(ctx, sdk.Command{Argv: []string{path, "-Sc", ""}, Dir: "/"})
		works = err == nil && exit.Code == 0
		w.tried[path] = works
	}
	return works
}
