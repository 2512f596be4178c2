package callback

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/internal/diag"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// format is one of Ansible's common callbacks, written in Go.
type format interface {
	result(*outcome)
	end(*record) error
}

// newFormat returns nil for a name that is no format, and for a stdout callback that is only enabled.
func newFormat(name string, isStdout bool, options Options) (format, error) {
	switch {
	case name == "junit":
		return newJUnit(options)
	case name == "tree":
		dir, err := options.folder(options.Config.CallbackTreeDir)
		return &tree{dir: dir, verbosity: options.Config.Verbosity}, err
	case isStdout && name == "json":
		return &document{Options: options, hosts: map[*task]*value.Dict{}}, nil
	case isStdout && (name == "minimal" || name == "oneline"):
		return &terse{Options: options, oneLine: name == "oneline"}, nil
	}
	return nil, nil
}

// folder makes the folder for a callback's files, so that a bad one stops the run before it starts.
func (o Options) folder(dir string) (string, error) {
	if o.Collect != nil && o.Keep != nil {
		dir = o.Collect(dir)
		if err := o.Keep(dir); err != nil {
			return "", err
		}
	}
	return dir, os.MkdirAll(dir, 0o777)
}

// record is the run so far, without its results.
type record struct {
	plays []*play
	ended *eventsv1.RunEnded
}

// span is a play or a task: its name, place and time. It ends with its last result.
type span struct {
	name, path string
	start, end time.Time
}

type play struct {
	span
	playbook string
	tasks    []*task
}

type task struct {
	span
	play *play
	// action is as written, and resolved in full.
	action, resolved string
	args             *value.Dict
	included         map[string]bool
}

// outcome is the result of a task on a host, or of one item.
type outcome struct {
	*eventsv1.Result
	host   string
	task   *task
	values *value.Dict
}

func (o *outcome) is(status eventsv1.Status) bool { return o.GetStatus() == status }

// shown is the values without those that Ansible keeps from its reports.
func (o *outcome) shown(verbosity int) *value.Dict {
	shown := value.NewDict(o.values.Len())
	for key, v := range o.values.All() {
		name := value.Str(key)
		if !strings.HasPrefix(name, "_ansible_") && name != "exception" && (name != "invocation" || verbosity >= 3) {
			shown.Set(key, v)
		}
	}
	return shown
}

func dump(values *value.Dict, indent int) string {
	text, _ := value.JSON{SortKeys: true, Pretty: true, Indent: strings.Repeat(" ", indent)}.Append(nil, values) // It came as JSON.
	return string(text)
}

func parse(data []byte) *value.Dict {
	parsed, _ := value.FromJSON(data) // What is not an object reads as empty.
	fields, _ := parsed.(*value.Dict)
	return fields
}

func place(file string, line any) string {
	abs, _ := filepath.Abs(file)
	return fmt.Sprintf("%s:%v", abs, line)
}

// native follows the run for its formats.
type native struct {
	Options
	formats []format

	mu sync.Mutex
	record
	tasks map[uint32]*task
}

func (n *native) add(name string, isStdout bool) error {
	f, err := newFormat(config.NativeCallback(name), isStdout, n.Options)
	if f == nil || err != nil {
		return err
	}
	n.formats = append(n.formats, f)
	if isStdout {
		n.Events.Notify(eventsv1.Level_LEVEL_SHOWN_BY, "", name)
	}
	return nil
}

func (n *native) take(e *eventsv1.Event) {
	n.mu.Lock()
	defer n.mu.Unlock()
	switch kind := e.GetKind().(type) {
	case *eventsv1.Event_PlayStarted:
		detail := parse(kind.PlayStarted.GetDetail())
		p := &play{playbook: kind.PlayStarted.GetPlaybook()}
		p.span = span{name: kind.PlayStarted.GetName(), path: place(value.Str(detail.Value("file")), detail.Value("line")), start: time.Now()}
		n.plays = append(n.plays, p)
		n.tasks = map[uint32]*task{}
	case *eventsv1.Event_TaskStarted:
		n.startTask(e.GetTask(), kind.TaskStarted)
	case *eventsv1.Event_Result:
		n.report(e.GetHost(), n.tasks[e.GetTask()], kind.Result, parse(kind.Result.GetDetail()).Dict("values"))
	case *eventsv1.Event_Included:
		n.include(n.tasks[e.GetTask()], kind.Included)
	case *eventsv1.Event_RunEnded:
		n.ended = kind.RunEnded
	}
}

func (n *native) startTask(id uint32, started *eventsv1.TaskStarted) {
	detail := parse(started.GetDetail())
	at := started.GetPosition()
	t := &task{play: n.plays[len(n.plays)-1], action: started.GetAction(), args: detail.Dict("args")}
	t.span = span{name: started.GetName(), path: place(at.GetFile(), at.GetLine()), start: time.Now()}
	t.resolved = strings.TrimPrefix(value.Str(detail.Value("resolved_action")), "ansible.builtin.")
	t.included = map[string]bool{}
	t.play.tasks = append(t.play.tasks, t)
	n.tasks[id] = t
}

// include gives each host the result that Ansible has for an include.
func (n *native) include(t *task, included *eventsv1.Included) {
	for _, host := range included.GetHosts() {
		if t != nil && !t.included[host] {
			t.included[host] = true
			values := value.DictOf("changed", false, "include", cmp.Or[value.Value](t.args.Value("file"), included.GetName()), "include_args", value.NewDict(0))
			n.report(host, t, &eventsv1.Result{Status: eventsv1.Status_STATUS_OK}, values)
		}
	}
}

func (n *native) report(host string, t *task, r *eventsv1.Result, values *value.Dict) {
	if t == nil || r.GetStatus() == eventsv1.Status_STATUS_CANCELLED {
		return
	}
	if values == nil {
		values = value.DictOf("changed", false, "msg", r.GetFailure().GetMessage())
	}
	t.end = time.Now()
	t.play.end = t.end
	for _, f := range n.formats {
		f.result(&outcome{Result: r, host: host, task: t, values: values})
	}
}

func (n *native) flush() {
	for _, f := range n.formats {
		if err := f.end(&n.record); err != nil {
			n.Events.Warn(diag.Pos{}, err.Error())
		}
	}
}
