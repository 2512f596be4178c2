package python

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/wire"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

//go:embed interpreter.py
var interpreterCode string

// maxWarm bounds the interpreters that a plugin keeps, at about 20 MiB each.
const maxWarm = 3

// interpreters is what a plugin knows of the host's Pythons. It runs one task at a time.
type interpreters struct {
	warm []*interpreter // The last used first.
	// tried says which Pythons work in the environment triedIn.
	tried   map[string]bool
	triedIn []string
}

type interpreter struct {
	*sdk.Helper
	// key holds the whole environment, since Python and its libraries read any part of it as they start.
	key     string
	replies *bufio.Reader
}

// errDeclined means that the module has not been started.
var errDeclined = errors.New("the interpreter did not take the task")

func (w *interpreters) run(ctx context.Context, t *sdk.Task, m spec.Bridged, dir string) (sdk.Exit, error) {
	cwd, _ := os.Getwd() // Without one, the module stays in /.
	args := spec.AppendJSON(nil, sdk.NewValues("ANSIBLE_MODULE_ARGS", m.Args))
	lasting, passing := splitEnvironment(t)
	request := spec.AppendJSON(nil, sdk.NewValues("env", passing,
		"payload", dir, "main", m.Payload.Main, "profile", m.Payload.Profile, "cwd", cwd, "size", len(args), "limit", wire.MaxOutput))
	request = slices.Concat(request, []byte("\n"), args)
	key := strings.Join(slices.Concat(m.Interpreter, []string{""}, lasting), "\x00")
	for {
		python, used := w.take(key)
		if !used {
			var err error
			if python, err = start(ctx, t, m.Interpreter, key); err != nil {
				return sdk.Exit{}, fmt.Errorf("start Python for the module %s: %w", m.Name, err)
			}
		}
		exit, err := python.exchange(ctx, request)
		if err == nil {
			w.keep(python)
			return exit, nil
		}
		printed := python.Close()
		switch {
		case ctx.Err() != nil:
			return exit, ctx.Err()
		case !errors.Is(err, errDeclined):
			return exit, fmt.Errorf("the Python that ran the module %s broke off: %w", m.Name, err)
		case !used:
			return exit, sdk.Fail(fmt.Sprintf("%s can't run the module %s: %s; install a Python that your ansible-core supports, or set ansible_python_interpreter",
				m.Interpreter[0], m.Name, lastLine(printed)), "module_stderr", printed)
		}
	}
}

// splitEnvironment takes out the values that differ from one connection to the next, which are no reason to start Python again.
func splitEnvironment(t *sdk.Task) (lasting []string, passing sdk.Values) {
	lasting = t.Environ()
	passing = sdk.NewValues()
	for i, entry := range lasting {
		name, value, _ := strings.Cut(entry, "=")
		if name == "SSH_CONNECTION" || name == "SSH_CLIENT" || name == "SSH_AUTH_SOCK" {
			lasting[i] = name
			passing.Set(name, value)
		}
	}
	return lasting, passing
}

func (w *interpreters) take(key string) (*interpreter, bool) {
	i := slices.IndexFunc(w.warm, func(python *interpreter) bool { return python.key == key })
	if i < 0 {
		return nil, false
	}
	python := w.warm[i]
	w.warm = slices.Delete(w.warm, i, i+1)
	return python, true
}

func (w *interpreters) keep(python *interpreter) {
	if w.warm = slices.Insert(w.warm, 0, python); len(w.warm) > maxWarm {
		w.warm[maxWarm].Close()
		w.warm = w.warm[:maxWarm]
	}
}

func start(ctx context.Context, t *sdk.Task, python []string, key string) (*interpreter, error) {
	boot := fmt.Sprintf("import os; link = os.fdopen(3, 'rb'); exec(compile(link.read(%d), 'drover', 'exec'))", len(interpreterCode))
	helper, err := t.StartHelper(ctx, slices.Concat(python, []string{"-c", boot})...)
	if err != nil {
		return nil, err
	}
	_, _ = io.WriteString(helper, interpreterCode) // If it has died, it will decline its first task.
	return &interpreter{Helper: helper, key: key, replies: bufio.NewReader(helper)}, nil
}

func (p *interpreter) exchange(ctx context.Context, request []byte) (exit sdk.Exit, err error) {
	defer p.StopWith(ctx)()
	if _, err := p.Write(request); err != nil {
		return exit, errDeclined
	}
	if _, err := p.replies.ReadByte(); err != nil {
		return exit, errDeclined
	}
	var stdout, stderr uint
	if _, err := fmt.Fscanf(p.replies, "%d %d %d\n", &exit.Code, &stdout, &stderr); err != nil {
		return exit, err
	}
	if max(stdout, stderr) > wire.MaxOutput {
		return exit, fmt.Errorf("its output is over the limit of %d MiB", wire.MaxOutput>>20)
	}
	output := make([]byte, stdout+stderr)
	_, err = io.ReadFull(p.replies, output)
	exit.Stdout, exit.Stderr = output[:stdout], output[stdout:]
	return exit, err
}
