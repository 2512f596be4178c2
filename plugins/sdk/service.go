package sdk

import (
	"context"
	"fmt"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"sync"

	"google.golang.org/grpc"

	"github.com/drover-project/drover/internal/wire"
	"github.com/drover-project/drover/plugins/spec"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

// service runs modules, one task at a time.
type service struct {
	modulev1.UnimplementedModuleServiceServer
	modules map[string]Module
	family  family
	tuner   *tuner

	mu        sync.Mutex
	cancel    context.CancelCauseFunc // Set while a task runs.
	cancelled bool                    // A cancel can overtake its task.
}

// NewService returns the gRPC service of a set of modules, for a test harness.
// It changes nothing about the process that it runs in. Plugins call Serve.
func NewService(modules ...Module) modulev1.ModuleServiceServer { return newService(modules) }

func newService(modules []Module) *service {
	s := &service{modules: make(map[string]Module, len(modules)), family: family{running: map[int]bool{}}}
	for _, module := range modules {
		s.modules[module.Name] = module
	}
	return s
}

func (s *service) Describe(context.Context, *modulev1.DescribeRequest) (*modulev1.DescribeResponse, error) {
	return &modulev1.DescribeResponse{Modules: slices.Sorted(maps.Keys(s.modules))}, nil
}

func (s *service) Cancel(context.Context, *modulev1.CancelRequest) (*modulev1.CancelResponse, error) {
	s.stop()
	return &modulev1.CancelResponse{Finishing: s.family.mustFinish()}, nil
}

// stop cancels the running task and any later one, and reports whether one is running.
func (s *service) stop() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancelled = true
	if s.cancel != nil {
		s.cancel(errStopped)
	}
	return s.cancel != nil
}

func (s *service) setCancel(cancel context.CancelCauseFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cancel = cancel; s.cancelled && cancel != nil {
		cancel(errStopped)
	}
}

func (s *service) Run(stream grpc.BidiStreamingServer[modulev1.RunRequest, modulev1.RunResponse]) error {
	var first modulev1.RunRequest
	if err := stream.RecvMsg(&wire.Frame{Message: &first}); err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(stream.Context())
	defer cancel(nil)
	s.setCancel(cancel)
	defer s.tuner.beginTask()()
	t := &Task{
		request: first.GetTask(),
		env:     withEnv(nil, first.GetTask().GetEnv()),
		events:  &emitter{stream: stream},
		content: &puller{stream: stream},
		family:  &s.family,
		watch:   newWatch(first.GetTask().GetWatch()),
	}
	result, outcome := s.runEach(ctx, t)
	outcome.Findings = t.watch.findings()
	outcome.Untouched = !t.touched.Load()
	outcome.Retire = s.family.reap() || outcome.GetRetire()
	if ctx.Err() == nil { // A stopped task's processes are still to be ended.
		s.setCancel(nil)
	}
	t.events.finish(result, outcome)
	return nil
}

// runEach runs the module once for each item, until it crashes or is stopped. Each item's
// result goes out as it comes, so that the controller knows what has run if the task is cut short.
func (s *service) runEach(ctx context.Context, t *Task) ([]byte, *modulev1.Outcome) {
	result, outcome := s.run(ctx, t)
	if len(t.request.GetMore()) == 0 {
		return result, outcome
	}
	t.events.addResult(append([]byte(`{"results":[`), result...))
	crashed := func() bool { return outcome.GetEnding() != modulev1.Ending_ENDING_RETURNED }
	for _, item := range t.request.GetMore() {
		if ctx.Err() != nil || crashed() || t.lookIsOver() {
			break
		}
		t.request.Args, t.request.Sources, t.warnings, t.secrets = item.GetArgs(), item.GetSources(), nil, nil
		earlier := outcome
		result, outcome = s.run(ctx, t)
		outcome.Changed, outcome.Failed = outcome.GetChanged() || earlier.GetChanged(), outcome.GetFailed() || earlier.GetFailed()
		t.events.addResult(append([]byte{','}, result...))
	}
	t.events.addResult([]byte("]}"))
	// The last event of a task that did not return holds only the reason, so the list goes ahead of it.
	if ctx.Err() != nil || crashed() {
		t.events.sendPending()
	}
	if crashed() {
		return result, outcome
	}
	return nil, outcome
}

func (s *service) run(ctx context.Context, t *Task) (encoded []byte, outcome *modulev1.Outcome) {
	name := t.request.GetModule()
	defer func() {
		if cause := recover(); cause != nil {
			encoded = t.encode(Result{}, fmt.Errorf("the module %s crashed: %v", name, cause))
			outcome = &modulev1.Outcome{Ending: modulev1.Ending_ENDING_CRASHED, Trace: debug.Stack(), Retire: true, Failed: true}
		}
	}()
	outcome = &modulev1.Outcome{Ending: modulev1.Ending_ENDING_RETURNED, Failed: true}
	module, ok := s.modules[name]
	if !ok {
		return t.encode(Result{}, fmt.Errorf("this host's agent has no module %s; upgrade the agent", name)), outcome
	}
	var err error
	if t.args, err = spec.ParseValues(t.request.GetArgs()); err != nil {
		return t.encode(Result{}, fmt.Errorf("read the arguments: %w", err)), outcome
	}
	if len(t.request.GetDir()) > 0 {
		t.enterDir()
		defer func() { _ = os.Chdir("/") }() // An idle plugin must not keep a mount busy.
	}
	defer t.end()
	result, err := module.run(ctx, t)
	outcome.HasOutput, outcome.TrimOutput = result.HasOutput, result.TrimOutput
	outcome.Changed, outcome.Failed = result.Changed, err != nil
	return t.encode(result, err), outcome
}

// enterDir falls back on the user's own home, since a become user may not be let into
// the login user's. A user with no home stays in /, as at a login.
func (t *Task) enterDir() {
	wanted := string(t.request.GetDir())
	if os.Chdir(wanted) == nil {
		return
	}
	dir := t.Getenv("HOME")
	if os.Chdir(dir) != nil {
		dir = "/"
	}
	t.env = withEnv(t.env, []string{"PWD=" + dir})
}
