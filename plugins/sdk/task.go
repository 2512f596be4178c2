package sdk

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/drover-project/drover/internal/py/pyjson"
	"github.com/drover-project/drover/internal/sys/account"
	"github.com/drover-project/drover/plugins/spec"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

// Task is one run of a module. Its methods are safe for concurrent use, but for Pull.
type Task struct {
	request *modulev1.Task
	args    Values
	env     []string
	secrets []string
	events  *emitter
	content *puller
	family  *family
	watch   *watch // Nil outside a plan and its apply.

	touched atomic.Bool // See BeginChange.

	mu       sync.Mutex
	warnings []string
	atEnd    []func()
}

// CheckMode reports whether the host must be left as it is.
func (t *Task) CheckMode() bool { return t.request.GetCheck() }

// DiffMode reports whether diffs are wanted. Under no_log they never are.
func (t *Task) DiffMode() bool { return t.request.GetDiff() && !t.NoLog() }

// NoLog reports whether the task's arguments and results are secret.
func (t *Task) NoLog() bool { return t.request.GetNoLog() }

// Args returns the arguments as the user wrote them.
func (t *Task) Args() Values { return t.args }

// Warn adds a warning to the result.
func (t *Task) Warn(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.warnings = append(t.warnings, fmt.Sprintf(format, args...))
}

// AtEnd has release called once the module has ended and its plan has been carried out.
func (t *Task) AtEnd(release func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.atEnd = append(t.atEnd, release)
}

func (t *Task) end() {
	for _, release := range slices.Backward(t.atEnd) {
		release()
	}
	t.atEnd = nil
}

// Stdout is shown to the user live.
func (t *Task) Stdout() io.Writer { return outputWriter{t.events, false} }

// Stderr is shown to the user live.
func (t *Task) Stderr() io.Writer { return outputWriter{t.events, true} }

// Data carries bulk bytes to the controller's half of the module. Write in large pieces.
func (t *Task) Data() io.Writer { return dataWriter{t.events} }

// Progress reports how far a long step has come. It is cheap to call often.
func (t *Task) Progress(label string, done, total int64) { t.events.progress(label, done, total) }

// Environ returns the task's environment: the user's own, then the playbook's.
func (t *Task) Environ() []string { return slices.Clone(t.env) }

// Getenv returns a variable of the task's environment. os.Getenv doesn't see the playbook's.
func (t *Task) Getenv(name string) string {
	value, _ := lookupEnv(t.env, name)
	return value
}

func lookupEnv(env []string, name string) (string, bool) {
	for _, entry := range env {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return value, true
		}
	}
	return "", false
}

// withEnv returns env with each entry added, in place of any of the same name.
func withEnv[S string | []byte](env []string, entries []S) []string {
	env = append(make([]string, 0, len(env)+len(entries)), env...)
	for _, raw := range entries {
		entry := string(raw)
		prefix := entry[:strings.IndexByte(entry, '=')+1]
		if i := slices.IndexFunc(env, func(old string) bool { return strings.HasPrefix(old, prefix) }); i >= 0 && prefix != "" {
			env[i] = entry
		} else {
			env = append(env, entry)
		}
	}
	return env
}

// ExpandPath expands $NAME, ${NAME} and a leading ~ or ~user. Unknown ones stay as written.
func (t *Task) ExpandPath(path string) string {
	path = t.expandVars(path)
	if !strings.HasPrefix(path, "~") {
		return path
	}
	name, _, _ := strings.Cut(path[1:], "/")
	home := t.Getenv("HOME")
	if name != "" {
		user, err := account.Lookup(name)
		if err != nil {
			return path
		}
		home = user.Home
	}
	if expanded := strings.TrimRight(home, "/") + path[1+len(name):]; expanded != "" {
		return expanded
	}
	return string(os.PathSeparator)
}

func (t *Task) expandVars(text string) string {
	if !strings.Contains(text, "$") {
		return text
	}
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "$")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		text = strings.TrimLeft(after, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")
		name := after[:len(after)-len(text)]
		if end := strings.IndexByte(after, '}'); end > 0 && after[0] == '{' {
			name, text = after[1:end], after[end+1:]
		}
		value, ok := lookupEnv(t.env, name)
		if !ok {
			value = "$" + after[:len(after)-len(text)]
		}
		out.WriteString(value)
	}
}

// encode writes a module's outcome in Ansible's shape.
func (t *Task) encode(result Result, err error) []byte {
	values := NewValues("changed", result.Changed)
	values.Update(result.Values)
	if result.Skipped {
		values.Set("skipped", true)
	}
	if len(result.Diffs) == 1 && !result.listDiffs {
		values.Set("diff", result.Diffs[0])
	} else if len(result.Diffs) > 0 {
		values.Set("diff", result.Diffs)
	}
	if err != nil {
		if failure := (*Failure)(nil); errors.As(err, &failure) {
			values.Update(failure.Values)
		}
		values.Set("failed", true)
		values.Set("msg", Message(err))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.warnings) > 0 {
		values.Set("warnings", t.warnings)
	}
	encoded := spec.AppendJSON(nil, values)
	if len(t.secrets) == 0 {
		return encoded
	}
	plain, err := pyjson.Parse(encoded, masker(t.secrets))
	if err != nil {
		panic(fmt.Sprintf("the result is not JSON: %v", err))
	}
	return spec.AppendJSON(nil, plain)
}

// masker builds values with the secrets taken out of every string.
type masker []string

func (m masker) Object(pairs []any) any {
	values := NewValues(pairs...)
	for i := range values {
		values[i].Value = m.mask(values[i].Value)
	}
	return values
}

func (m masker) Array(items []any) any {
	masked := make([]any, len(items))
	for i, item := range items {
		masked[i] = m.mask(item)
	}
	return masked
}

func (m masker) mask(value any) any {
	text, ok := value.(string)
	if !ok {
		return value
	}
	for _, secret := range m {
		if secret == "" {
			continue
		}
		if text == secret {
			return "VALUE_SPECIFIED_IN_NO_LOG_PARAMETER"
		}
		text = strings.ReplaceAll(text, secret, "********")
	}
	return text
}
