package web

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/server/api"
	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

const jobsPerPage = 50

// stateFilter is a choice in the list's filter. One with both a state and an outcome means the outcome if a host is named.
type stateFilter struct {
	Name, Label string
	state       controllerv1.JobState
	outcome     controllerv1.HostOutcome
}

var stateFilters = []stateFilter{
	{"failed", "failed", store.Failed, store.HostFailed},
	{"unreachable", "host unreachable", 0, store.HostUnreachable},
	{"changed", "host changed", 0, store.HostChanged},
	{"would_change", "host would change", 0, store.HostWouldChange},
	{"ok", "host ok", 0, store.HostOK},
	{"unfinished", "host unfinished", 0, store.HostUnfinished},
	{"not_reached", "host not run", 0, store.HostNotReached},
	{"queued", "job queued", store.Queued, 0},
	{"running", "job running", store.Running, 0},
	{"succeeded", "job succeeded", store.Succeeded, 0},
	{"cancelled", "job cancelled", store.Cancelled, 0},
	{"lost", "job lost", store.Lost, 0},
}

func filterByState(req *controllerv1.ListJobsRequest, name string) error {
	var names []string
	for _, filter := range stateFilters {
		names = append(names, filter.Name)
		if filter.Name != name {
			continue
		}
		if filter.state == 0 || filter.outcome != 0 && req.GetHost() != "" {
			req.HostOutcome = filter.outcome
		} else {
			req.State = filter.state
		}
	}
	if name != "" && !slices.Contains(names, name) {
		return invalid("a state is one of %s, not %q", strings.Join(names, ", "), name)
	}
	return nil
}

type badge struct{ Sign, Words string }

// jobRow is a job in the list.
type jobRow struct {
	jobView
	// Totals counts its hosts by outcome.
	Totals []badge
	// OnHost is how the filter's host did. An agent may have had several names in a job.
	OnHost []badge
}

func outcomeBadge(outcome controllerv1.HostOutcome) badge {
	if outcome == store.HostNotReached {
		return badge{"unrun", "not run"}
	}
	words := strings.ReplaceAll(api.OutcomeName(outcome), "_", " ")
	return badge{words, words}
}

func rowFor(job *controllerv1.Job, host string) jobRow {
	row := jobRow{jobView: describe(job)}
	count := func(outcome controllerv1.HostOutcome, hosts uint32) {
		if b := outcomeBadge(outcome); hosts > 0 {
			row.Totals = append(row.Totals, badge{b.Sign, fmt.Sprint(hosts, " ", b.Words)})
		}
	}
	totals := job.GetTotals()
	count(store.HostFailed, totals.GetFailed())
	count(store.HostUnreachable, totals.GetUnreachable())
	count(store.HostChanged, totals.GetChanged())
	count(store.HostWouldChange, totals.GetWouldChange())
	count(store.HostOK, totals.GetOk())
	count(store.HostUnfinished, totals.GetUnfinished())
	count(store.HostNotReached, totals.GetNotReached())
	for _, result := range job.GetResults() {
		b := outcomeBadge(result.GetOutcome())
		if (result.GetHost() == host || store.AgentsOf(result)[0] == host) && !slices.Contains(row.OnHost, b) {
			row.OnHost = append(row.OnHost, b)
		}
	}
	return row
}

func (s *Site) jobsPage(v *visit) error {
	query := v.URL.Query()
	view := struct {
		Search, Host, State, Older string
		SavedJob                   string
		States                     []stateFilter
		Jobs                       []jobRow
		Filtered                   bool
	}{
		Search: strings.TrimSpace(query.Get("search")), Host: strings.TrimSpace(query.Get("host")),
		State: query.Get("state"), States: stateFilters, SavedJob: query.Get("saved"),
	}
	req := &controllerv1.ListJobsRequest{
		Limit: jobsPerPage + 1, Before: query.Get("before"), Host: view.Host, Search: view.Search, WithHosts: view.Host != "",
		SavedJob: view.SavedJob,
	}
	if err := filterByState(req, view.State); err != nil {
		return err
	}
	jobs, err := s.Service.Jobs(v.Context(), v.caller, req)
	if err != nil {
		return err
	}
	for _, job := range jobs[:min(len(jobs), jobsPerPage)] {
		view.Jobs = append(view.Jobs, rowFor(job, view.Host))
	}
	view.Filtered = view.Search+view.Host+view.State+view.SavedJob+req.GetBefore() != ""
	if len(jobs) > jobsPerPage {
		query.Set("before", jobs[jobsPerPage-1].GetId())
		view.Older = "/jobs?" + query.Encode()
	}
	return render(v, http.StatusOK, "jobs", "Jobs", view)
}
