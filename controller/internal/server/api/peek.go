package api

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/controller/internal/run/emit"
	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// Peek gives the last lines of a job's tasks that are running on hosts, wherever the job runs. Only its submitter,
// and whoever may see it and run commands on a task's host, gets them. For others, a tail says why it is hidden.
func (s *Service) Peek(ctx context.Context, c *access.Caller, id string, hosts []string) ([]*eventsv1.Tail, error) {
	job, view, err := s.viewJob(ctx, c, id, access.View)
	if err != nil {
		return nil, err
	}
	const maxName = 300
	if len(hosts) > emit.MaxPeeked || slices.ContainsFunc(hosts, func(host string) bool { return len(host) > maxName }) {
		return nil, invalid("name at most %d hosts, each in at most %d bytes", emit.MaxPeeked, maxName)
	}
	if job.GetState() != controllerv1.JobState_JOB_STATE_RUNNING || len(hosts) == 0 {
		return nil, nil
	}
	tails, err := s.Store.Peek(ctx, id, hosts)
	if errors.Is(err, store.ErrNoAnswer) {
		return nil, status.Error(codes.FailedPrecondition, "the job did not answer; it may have just ended")
	} else if err != nil {
		return nil, err
	}
	results, err := s.Store.Results(ctx, id)
	if err != nil {
		return nil, err
	}
	owner := job.Owner
	if c.OnlyLaunched(job) {
		owner = ""
	}
	var shown []*eventsv1.Tail
	for _, tail := range tails {
		switch {
		case view != nil && !slices.ContainsFunc(view.results, isFor(tail.GetHost())):
		case c.MayPeek(owner, agentsOf(results, tail.GetHost(), tail.GetDelegatedTo())):
			shown = append(shown, tail)
		default:
			shown = append(shown, &eventsv1.Tail{
				Host: tail.GetHost(), Task: tail.GetTask(), Hidden: "you did not submit the job, and may not run commands there",
			})
		}
	}
	return shown, nil
}

func isFor(host string) func(*controllerv1.HostResult) bool {
	return func(result *controllerv1.HostResult) bool { return result.GetHost() == host }
}

// agentsOf gives the agents behind a job's names for hosts, since rules name agents.
func agentsOf(results []*controllerv1.HostResult, hosts ...string) (agents []string) {
	for _, host := range hosts {
		if i := slices.IndexFunc(results, isFor(host)); i >= 0 && len(results[i].GetAgents()) > 0 {
			agents = append(agents, results[i].GetAgents()...)
		} else if host != "" {
			agents = append(agents, host)
		}
	}
	return agents
}
