package agent

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"

	"github.com/drover-project/drover/agent/internal/pool"
	"github.com/drover-project/drover/agent/internal/spool"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/sys/login"
	"github.com/drover-project/drover/plugins/spec"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

// task is one attempt of one module. It outlives the streams that follow it.
type task struct {
	server *Server
	id     taskID
	peer   *identity.Peer
	async  bool
	origin origin
	spool  spool.Spool
	// ctx ends when the task is told to stop, or has ended. Its cause is a stopCause.
	ctx    context.Context
	cancel context.CancelCauseFunc

	// ended is closed at the task's end. By then clear says whether a task may follow it.
	ended chan struct{}
	clear bool
	said  int // The bytes of output so far.

	feeding sync.Mutex
	input   grpc.ClientStream

	// The table guards these.
	streams            int
	aloneSince         time.Time
	finished, released bool
}

type stopCause modulev1.Ending

func (c stopCause) Error() string { return modulev1.Ending(c).String() }

// sink takes over a running task's events.
type sink func(event *modulev1.Event, payload mem.BufferSlice)

func newTask(server *Server, id taskID, from origin, async bool) *task {
	t := &task{server: server, id: id, peer: from.peer, origin: from, async: async, ended: make(chan struct{})}
	t.ctx, t.cancel = context.WithCancelCause(context.Background())
	return t
}

// stop begins to end the task, and reports whether it was running.
func (t *task) stop(why modulev1.Ending) bool {
	running := t.ctx.Err() == nil
	t.cancel(stopCause(why))
	t.spool.Hurry()
	return running
}

func (t *task) emit(event *modulev1.Event, payload mem.BufferSlice) {
	t.said += len(event.GetStdout()) + len(event.GetStderr())
	t.spool.Add(&agentv1.RunResponse{Event: event}, payload)
}

// returned is the last event of a module that the agent answers for.
func returned(values spec.Values) *modulev1.Event {
	return &modulev1.Event{Result: spec.AppendJSON(nil, values), Outcome: &modulev1.Outcome{
		Ending: modulev1.Ending_ENDING_RETURNED, Changed: values.Get("changed") == true, Failed: values.Get("failed") == true,
	}}
}

func failure(err error) *modulev1.Event {
	return returned(spec.NewValues("changed", false, "failed", true, "msg", err.Error()))
}

func (t *task) run(start *agentv1.Start) {
	s, request := t.server, start.GetTask()
	defer s.tasks.finish(t)
	defer close(t.ended)
	defer t.cancel(stopCause(modulev1.Ending_ENDING_RETURNED))
	if !t.awaitTurn(start) {
		t.spool.Add(&agentv1.RunResponse{Refusal: refuse(agentv1.Reason_REASON_NOT_RUN, "the task before it did not succeed")}, nil)
		return
	}
	began := time.Now()
	info := TaskInfo{ID: hex.EncodeToString(t.id[:]), Peer: t.peer, Module: request.GetModule(), Check: request.GetCheck(), Async: t.async}
	info.Session = t.origin.session
	info.Look = request.GetLook()
	reply := func(last *modulev1.Event) { t.spool.Add(&agentv1.RunResponse{Event: last, User: info.User}, nil) }

	env, key, refusal, err := t.admit(start, &info)
	if refusal != nil {
		s.log.Warn("denied a task", append(logFields(info), zap.ByteString("why", refusal.GetMessage()))...)
		if refusal.GetReason() == agentv1.Reason_REASON_BUSY {
			s.tasks.withdraw(t)
		}
		t.spool.Add(&agentv1.RunResponse{Refusal: refusal}, nil)
		return
	}
	if err != nil {
		reply(failure(err))
		return
	}
	lent, takeBack, err := s.sshAgents.offer(start.GetSshAgent(), key.As)
	if err != nil {
		s.record(info, Outcome{Status: "failed"})
		reply(failure(err))
		return
	}
	defer takeBack()
	request.Env = slices.Concat(env.entries, t.origin.taskEnv(), lent, request.GetEnv())
	request.Dir = []byte(env.dir)
	if key.As.UID == 0 && startsPrograms(info.Plugin) && !info.Look {
		s.pool.EvictOtherUsers() // It may be a userdel.
		s.users.sessions.closeForRemoval(request)
	}
	limit := time.Duration(start.GetTimeoutMs()) * time.Millisecond
	if t.async {
		limit = time.Duration(start.GetAsyncMs()) * time.Millisecond
	}
	if limit > 0 {
		defer time.AfterFunc(limit, func() { t.stop(modulev1.Ending_ENDING_TIMED_OUT) }).Stop()
	}

	if start.GetGuardFirewall() {
		changes := s.config.Firewall.Begin(len(start.GetEpoch()) == 0)
		reply = func(last *modulev1.Event) {
			changed := changes()
			t.clear = t.clear && changed == nil // The controller first tries whether it still gets in.
			t.spool.Add(&agentv1.RunResponse{Event: last, User: info.User, Firewall: changed}, nil)
		}
	}

	var last *modulev1.Event
	switch {
	case info.Plugin == spec.AgentPlugin:
		last = t.explainStop(t.jobStatus(request, info.User, key.As, jobFolder(start.GetAsyncDir(), env)), limit)
	case t.async:
		file := jobFile{server: s, as: key.As, path: jobFilePath(start.GetAsyncDir(), env, t.id)}
		last = t.runJob(info, request, file, reply, func(emit sink) *modulev1.Event {
			return t.explainStop(t.relay(key, request, emit), limit)
		})
		reply = func(*modulev1.Event) {}
	default:
		last = t.explainStop(t.relay(key, request, t.emit), limit)
	}
	takeBack()
	status := statusOf(last.GetOutcome())
	if info.Look && !last.GetOutcome().GetUntouched() {
		status = "put-off"
	}
	s.record(info, Outcome{Status: status, Took: time.Since(began)})
	t.clear = (status == "ok" || status == "changed") && !t.async && t.said <= maxOutputAhead
	reply(last)
}

// admit settles who runs the task and in which plugin, and whether the caller may have that.
func (t *task) admit(start *agentv1.Start, info *TaskInfo) (env surroundings, key pool.Key, refusal *agentv1.Refusal, err error) {
	s := t.server
	user, err := s.users.resolve(start.GetUser())
	if err != nil {
		return env, key, nil, err
	}
	info.User = user.Name
	if err := s.checkLimits(*info); err != nil {
		return env, key, refuse(agentv1.Reason_REASON_DENIED, "%v", err), nil
	}
	entered, refusal := s.users.enter(t.peer, user, start.GetBecome())
	if refusal != nil {
		return env, key, refusal, nil
	}
	key.As = s.users.process(entered.task)
	if limit := start.GetOpenFiles(); limit > 0 {
		key.As = key.As.WithLimit("soft nofile", limit)
	}
	if module, native := spec.Lookup(info.Module); native && module.ReadsJobs {
		info.Plugin = spec.AgentPlugin
	} else if info.Plugin, key, err = s.catalog.find(t.ctx, info.Module, key.As); err != nil {
		return env, key, nil, err
	}
	if err := s.authorize(*info); err != nil {
		return env, key, refuse(agentv1.Reason_REASON_DENIED, "%v", err), nil
	}
	env, err = s.users.surround(t.ctx, entered, usesRuntimeDir(info.Plugin, start.GetTask()))
	if errors.Is(err, login.ErrRefused) {
		return env, key, refuse(agentv1.Reason_REASON_DENIED, "%v", err), nil
	}
	if err == nil && start.GetDir() != "" {
		err = env.changeDir(start.GetDir())
	}
	return env, key, nil, err
}

// startsPrograms is false for the plugins whose tasks have no dealings with a user's processes.
func startsPrograms(plugin string) bool {
	return plugin != "files" && plugin != "facts" && plugin != spec.AgentPlugin
}

// usesRuntimeDir spares the wait for a user's service manager where a task can't need it.
func usesRuntimeDir(plugin string, request *modulev1.Task) bool {
	args := request.GetArgs()
	return startsPrograms(plugin) || bytes.Contains(args, []byte("/run/user")) || bytes.Contains(args, []byte("XDG_RUNTIME_DIR"))
}

// explainStop makes the last event of a task that was stopped say so, in place of how its module took it.
func (t *task) explainStop(last *modulev1.Event, limit time.Duration) *modulev1.Event {
	t.cancel(stopCause(modulev1.Ending_ENDING_RETURNED))
	ending := modulev1.Ending(context.Cause(t.ctx).(stopCause)) //nolint:errorlint // The task sets every cause itself.
	if ending == modulev1.Ending_ENDING_RETURNED {
		return last
	}
	values := spec.NewValues("changed", false, "failed", true)
	seconds := strconv.FormatFloat(limit.Seconds(), 'f', -1, 64)
	switch {
	case ending == modulev1.Ending_ENDING_CANCELLED:
		values.Set("msg", "the task was cancelled")
	case ending == modulev1.Ending_ENDING_TIMED_OUT && t.async:
		values.Set("msg", "async task did not complete within the requested time - "+seconds+"s")
	case ending == modulev1.Ending_ENDING_TIMED_OUT:
		values.Set("msg", "Task failed: Timed out after "+seconds+" second(s).")
		values.Set("timedout", spec.NewValues("period", spec.JSON(seconds)))
	case t.server.tasks.isDraining():
		values.Set("msg", "the agent was stopped, and ended the task part-way")
	default:
		values.Set("msg", fmt.Sprintf("the agent ended the task part-way, after %v with no controller", t.server.config.Lease))
	}
	last.Result = spec.AppendJSON(nil, values)
	last.Outcome.Ending, last.Outcome.Failed, last.Outcome.Trace = ending, true, nil
	return last
}

func statusOf(outcome *modulev1.Outcome) string {
	switch ending := outcome.GetEnding(); {
	case ending != modulev1.Ending_ENDING_RETURNED:
		return strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(ending.String(), "ENDING_")), "_", "-")
	case outcome.GetFailed():
		return "failed"
	case outcome.GetChanged():
		return "changed"
	default:
		return "ok"
	}
}

func (s *Server) record(info TaskInfo, outcome Outcome) {
	level := zap.DebugLevel
	if outcome.Status == "crashed" || outcome.Status == "abandoned" {
		level = zap.WarnLevel
	}
	if entry := s.log.Check(level, "a task ended"); entry != nil {
		entry.Write(append(logFields(info), zap.String("status", outcome.Status), zap.Duration("took", outcome.Took))...)
	}
	if audit := s.config.Audit; audit != nil {
		audit(info, outcome)
	}
}

func logFields(info TaskInfo) []zap.Field {
	fields := []zap.Field{zap.String("task", info.ID), zap.String("module", info.Module), zap.String("user", info.User)}
	if info.Peer != nil {
		fields = append(fields, zap.Stringer("caller", info.Peer.ID))
	}
	return fields
}
