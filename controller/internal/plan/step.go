package plan

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/task"
	"github.com/drover-project/drover/plugins/spec"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

const planAgain = "make a new plan"

// folder is where a run's copy of the project lies, which may differ between a plan and its apply.
type folder string

// anyFolder stands for it in a plan.
const anyFolder = "/@drover-copy@"

func (f folder) hide(text string) string    { return strings.ReplaceAll(text, string(f), anyFolder) }
func (f folder) restore(text string) string { return strings.ReplaceAll(text, anyFolder, string(f)) }

// digest is the same for the same parts, wherever the copy lies.
func (f folder) digest(parts ...any) []byte {
	const size = 16
	sum := sha256.New()
	for _, part := range parts {
		text := f.hide(fmt.Sprint(part))
		fmt.Fprint(sum, len(text), " ", text)
	}
	return sum.Sum(nil)[:size]
}

// name is a digest that can be a key.
func (f folder) name(parts ...any) string {
	return base64.RawStdEncoding.EncodeToString(f.digest(parts...))
}

// jobName has the task's position too, since an include may lead to another file than it did.
func (f folder) jobName(job task.Job) string { return f.name(job.Host.Name, job.Key, job.Task.Pos) }

// stepName counts a job's steps from 1.
func stepName(job string, number int) string { return fmt.Sprint(job, "/", number) }

func (f folder) requestDigest(step task.Step) []byte {
	return f.digest(step.Task.Action.FQCN, value.Repr(step.Args), step.Check)
}

// callDigest covers what a step's arguments leave open: where it runs, as whom, and what a template came to.
func (f folder) callDigest(target remote.Target, call *remote.Call) ([]byte, error) {
	var content []byte
	if call.Module == "template" && len(call.Sources) > 1 {
		rendered, err := call.Sources[1].Open()
		if err != nil {
			return nil, err
		}
		defer rendered.Close()
		if content, err = io.ReadAll(rendered); err != nil {
			return nil, err
		}
	}
	return f.digest(machineOf(target), target.Alias, call.User, string(content)), nil
}

// here is the machine of the controller.
const here = ""

func machineOf(target remote.Target) string {
	if target.IsLocal() {
		return here
	}
	return cmp.Or(target.AgentName, target.Name)
}

// acts says whether a step may change a host.
func acts(step task.Step) bool {
	action := step.Task.Action
	return action.Kind != playbook.Engine && !action.Traits().ReadOnly && !step.Check
}

// widens says whether a task decides which other tasks run, or on which hosts.
func widens(action *playbook.Action) bool {
	return action.Is(playbook.IncludeTasks) || action.Is(playbook.IncludeRole) || action.Is("add_host") || action.Is("group_by")
}

func gathersFacts(call *remote.Call) bool {
	module, native := spec.Lookup(call.Module)
	return native && module.GathersFacts
}

// resultOf reads a module's own result, before changed_when and failed_when. It is nil if there is none.
func resultOf(reply *remote.Reply) *value.Dict {
	if reply == nil {
		return nil
	}
	parsed, _ := value.FromJSON(reply.Result)
	result, _ := parsed.(*value.Dict)
	return result
}

// changes is what a run has changed on one machine, or would have.
type changes struct {
	// unknown says that something has changed that names no files, such as a command or a package.
	unknown bool
	// paths are the files of the other changes, and above the folders that hold them.
	paths, above map[string]bool
}

func (c *changes) any() bool { return c.unknown || len(c.paths) > 0 }

// add takes a call that has changed something.
func (c *changes) add(call *remote.Call, found *modulev1.Findings) {
	module, native := spec.Lookup(call.Module)
	if !native || !module.Quick || found.GetTruncated() || len(found.GetFiles()) == 0 {
		c.unknown = true
	}
	if c.paths == nil {
		c.paths = map[string]bool{}
		c.above = map[string]bool{}
	}
	for _, file := range found.GetFiles() {
		name := string(file.GetPath())
		c.paths[name] = true
		for dir := path.Dir(name); !c.above[dir]; dir = path.Dir(dir) {
			c.above[dir] = true
		}
	}
}

// mayReach says whether the changes may have made a file other than it was.
func (c *changes) mayReach(name string) bool {
	if c.unknown || c.above[name] {
		return true
	}
	for ; !c.paths[name]; name = path.Dir(name) {
		if name == path.Dir(name) {
			return false
		}
	}
	return true
}

// machines holds the changes of each. It has no lock of its own.
type machines map[string]*changes

func (m machines) of(name string) *changes {
	if m[name] == nil {
		m[name] = &changes{}
	}
	return m[name]
}

// caller sends the calls of one job.
type caller interface {
	call(ctx context.Context, hosts remote.Fleet, target remote.Target, call *remote.Call) (*remote.Reply, error)
}

type callerKey struct{}

// overseenFleet passes each call through the job that makes it.
type overseenFleet struct{ remote.Fleet }

func (f overseenFleet) Run(ctx context.Context, target remote.Target, call *remote.Call) (*remote.Reply, error) {
	c, ok := ctx.Value(callerKey{}).(caller)
	if !ok {
		return nil, fmt.Errorf("a call of %s belongs to no task, so it can't be held to the plan", call.Module)
	}
	return c.call(ctx, f.Fleet, target, call)
}
