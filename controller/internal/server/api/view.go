package api

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

const (
	hiddenDelegate = "hidden, since the task ran on a host that you may not see"
	hiddenError    = "the job met an error, which is hidden since it may concern hosts that you may not see"
)

// partialView is a job as it is shown to a caller whose rules name only some of the hosts that it could use.
type partialView struct {
	seesAgent func(string) bool
	results   []*controllerv1.HostResult // Of the hosts that are shown.
	shown     map[string]bool            // By inventory name.
	hidesAny  bool
}

// viewOf is nil if the caller sees the whole job. It knows the hosts of all events that were read before it.
func (s *Service) viewOf(ctx context.Context, c *access.Caller, job store.Job) (*partialView, error) {
	sees := c.HostsSeenIn(job)
	if sees == nil {
		return nil, nil
	}
	results, err := s.Store.Results(ctx, job.GetId())
	v := &partialView{seesAgent: sees, shown: map[string]bool{}}
	for _, result := range results {
		if slices.ContainsFunc(store.AgentsOf(result), v.hidesAgent) {
			v.hidesAny = true
			continue
		}
		v.results = append(v.results, result)
		v.shown[result.GetHost()] = true
	}
	return v, err
}

func (v *partialView) hidesAgent(name string) bool { return !v.seesAgent(name) }
func (v *partialView) hides(host string) bool      { return !v.shown[host] }

func (v *partialView) hidesDelegate(host string) bool {
	return host != "" && host != store.Localhost && v.hides(host)
}

// isEmpty says that the job has none of the caller's hosts, and so does not exist for them.
func (v *partialView) isEmpty() bool { return v != nil && len(v.results) == 0 }

// trimJob takes the other hosts out of a record, and the patterns that name them.
func (v *partialView) trimJob(job *controllerv1.Job) {
	job.Hosts = slices.DeleteFunc(job.GetHosts(), v.hidesAgent)
	job.Partial = v.hidesAny
	if !v.hidesAny {
		return
	}
	if _, module, ok := strings.Cut(job.GetTitle(), " -m "); ok {
		job.Title = "-m " + module
	}
	if launched := job.GetSavedJob(); launched != nil {
		launched.Inputs = nil
	}
	if request := job.GetRequest(); request != nil {
		request.Pattern = ""
		request.Limit = ""
		request.Inventory = nil
	}
}

// matches applies a list's host filters to what is shown, so that they tell nothing of the rest.
func (v *partialView) matches(req *controllerv1.ListJobsRequest) bool {
	return slices.ContainsFunc(v.results, func(result *controllerv1.HostResult) bool {
		host, outcome := req.GetHost(), req.GetHostOutcome()
		named := host == "" || host == result.GetHost() || host == store.AgentsOf(result)[0]
		return named && (outcome == 0 || outcome == result.GetOutcome())
	})
}

// trimBatch leaves out the other hosts' events. The rest keep their offsets.
func (v *partialView) trimBatch(batch store.Batch) (store.Batch, error) {
	if v == nil {
		return batch, nil
	}
	events, err := batch.Events()
	if err != nil {
		return batch, err
	}
	events = slices.DeleteFunc(events, func(e *eventsv1.Event) bool { return !v.trimEvent(e) })
	batch.Data, err = proto.Marshal(&controllerv1.WatchResponse{Events: events})
	return batch, err
}

// trimEvent takes the other hosts out of an event, and says whether to show what is left.
func (v *partialView) trimEvent(e *eventsv1.Event) (show bool) {
	if e.GetHost() != "" && v.hides(e.GetHost()) {
		return false
	}
	switch kind := e.GetKind().(type) {
	case *eventsv1.Event_PlayStarted:
		kind.PlayStarted.Hosts = slices.DeleteFunc(kind.PlayStarted.GetHosts(), v.hides)
		kind.PlayStarted.LaterHosts = slices.DeleteFunc(kind.PlayStarted.GetLaterHosts(), v.hides)
	case *eventsv1.Event_TaskStarted:
		if v.hidesAny {
			kind.TaskStarted.Hosts = 0
		}
	case *eventsv1.Event_Included:
		kind.Included.Hosts = slices.DeleteFunc(kind.Included.GetHosts(), v.hides)
		return len(kind.Included.GetHosts()) > 0
	case *eventsv1.Event_Output:
		return !v.hidesDelegate(kind.Output.GetDelegatedTo())
	case *eventsv1.Event_Result:
		if v.hidesDelegate(kind.Result.GetDelegatedTo()) {
			kind.Result = statusOnly(kind.Result)
		}
	case *eventsv1.Event_Notice:
		level := kind.Notice.GetLevel()
		if e.GetHost() != "" || !v.hidesAny || level == eventsv1.Level_LEVEL_BANNER {
			return true
		}
		kind.Notice = &eventsv1.Notice{Level: level, Text: hiddenError}
		return level == eventsv1.Level_LEVEL_ERROR
	case *eventsv1.Event_RunEnded:
		hidden := func(recap *eventsv1.HostRecap) bool { return v.hides(recap.GetHost()) }
		kind.RunEnded.Recap = slices.DeleteFunc(kind.RunEnded.GetRecap(), hidden)
		if v.hidesAny {
			kind.RunEnded.CustomStats = nil
		}
		v.trimUnfinished(kind.RunEnded.GetUnfinished())
	}
	return true
}

func (v *partialView) trimUnfinished(u *eventsv1.Unfinished) {
	if u == nil {
		return
	}
	for _, hosts := range []*[]string{&u.Failed, &u.Unreachable, &u.Stopped, &u.NotStarted} {
		*hosts = slices.DeleteFunc(*hosts, v.hides)
	}
	u.PendingHandlers = slices.DeleteFunc(u.GetPendingHandlers(), func(handler *eventsv1.PendingHandler) bool {
		handler.Hosts = slices.DeleteFunc(handler.GetHosts(), v.hides)
		return len(handler.GetHosts()) == 0
	})
}

func statusOnly(r *eventsv1.Result) *eventsv1.Result {
	kept := &eventsv1.Result{
		Status: r.GetStatus(), Looped: r.GetLooped(), Ignored: r.GetIgnored(), Rescued: r.GetRescued(), Duration: r.GetDuration(),
		Values: []byte(`{"msg":"` + hiddenDelegate + `"}`),
	}
	if r.Item != nil {
		kept.Item = new("hidden") // It is often the delegate's name.
	}
	if r.GetFailure() != nil {
		kept.Failure = &eventsv1.Failure{Class: r.GetFailure().GetClass(), Message: hiddenDelegate}
	}
	return kept
}
