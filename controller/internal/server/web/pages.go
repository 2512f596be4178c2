package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/controller/internal/server/api"
	"github.com/drover-project/drover/controller/internal/server/store"
	"github.com/drover-project/drover/controller/internal/ui/report"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

const (
	jobsPerPage = 50
	// expiresSoon is well past the time when the server should have renewed a certificate.
	expiresSoon = 7 * 24 * time.Hour
)

// jobView is a job in words, for templates and for the feed.
type jobView struct {
	ID, Title, State, Caller, Revision, Cause, Took string
	Created                                         string
	ExitCode                                        *int32
	Asking                                          bool
	Prompt                                          *promptView
}

type promptView struct {
	ID            uint32
	Text          string
	Secret, Timed bool
}

func describe(job *controllerv1.Job) jobView {
	view := jobView{
		ID: job.GetId(), Title: job.GetKind() + " " + job.GetTitle(), State: api.StateName(job.GetState()), Caller: job.GetCaller(),
		Revision: job.GetRevision(), Cause: job.GetCause(), Created: stamp(job.GetCreated()), ExitCode: job.ExitCode,
	}
	if started := job.GetStarted(); started != nil && job.GetEnded() != nil {
		view.Took = lasting(job.GetEnded().AsTime().Sub(started.AsTime()))
	} else if started != nil {
		view.Took = lasting(max(0, time.Since(started.AsTime())))
	}
	if p := job.GetPrompt(); p != nil {
		view.Prompt = &promptView{ID: p.GetId(), Text: p.GetText(), Secret: p.GetSecret(), Timed: p.GetTimeout() != nil}
		view.Asking = !view.Prompt.Timed
	}
	return view
}

// ShortRevision keeps the mark of a tree with changes.
func (j jobView) ShortRevision() string {
	commit, mark, _ := strings.Cut(j.Revision, "-")
	if len(commit) < 40 || strings.Trim(commit, "0123456789abcdef") != "" {
		return j.Revision
	}
	return strings.TrimSuffix(commit[:10]+"-"+mark, "-")
}

func lasting(d time.Duration) string {
	switch seconds := int(d.Seconds()); {
	case seconds < 60:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case seconds < 3600:
		return fmt.Sprintf("%d min %d s", seconds/60, seconds%60)
	default:
		return fmt.Sprintf("%d h %d min", seconds/3600, seconds/60%60)
	}
}

func stamp(t *timestamppb.Timestamp) string {
	if t == nil {
		return ""
	}
	return t.AsTime().Format(time.RFC3339)
}

func (s *Site) jobsPage(v *visit) error {
	query := v.URL.Query()
	view := struct {
		Search, Host, State, Older string
		States                     []string
		Jobs                       []*controllerv1.Job
		Filtered                   bool
	}{Search: strings.TrimSpace(query.Get("search")), Host: strings.TrimSpace(query.Get("host")), State: query.Get("state")}
	req := &controllerv1.ListJobsRequest{Limit: jobsPerPage + 1, Before: query.Get("before"), Host: view.Host, Search: view.Search}
	for state := store.Queued; state <= store.Lost; state++ {
		view.States = append(view.States, api.StateName(state))
		if api.StateName(state) == view.State {
			req.State = state
		}
	}
	if view.State != "" && req.GetState() == 0 {
		return invalid("a job's state is one of %s, not %q", strings.Join(view.States, ", "), view.State)
	}
	jobs, err := s.Service.Jobs(v.Context(), v.caller, req)
	if err != nil {
		return err
	}
	view.Jobs, view.Filtered = jobs[:min(len(jobs), jobsPerPage)], view.Search+view.Host+view.State+req.GetBefore() != ""
	if len(jobs) > jobsPerPage {
		query.Set("before", jobs[jobsPerPage-1].GetId())
		view.Older = "/jobs?" + query.Encode()
	}
	return render(v, http.StatusOK, "jobs", "Jobs", view)
}

func (s *Site) jobPage(v *visit) error {
	job, err := s.Service.Job(v.Context(), v.caller, v.jobID())
	if err != nil {
		return err
	}
	view := struct {
		jobView
		MayCancel, MayAnswer bool
	}{describe(job), s.Service.May(v.Context(), v.caller, job.GetId(), access.Cancel), s.Service.May(v.Context(), v.caller, job.GetId(), access.Answer)}
	return render(v, http.StatusOK, "job", view.Title, view)
}

func (s *Site) cancel(v *visit) error {
	job, err := s.Service.Cancel(v.Context(), v.caller, v.jobID())
	if err != nil {
		return err
	}
	return sendJSON(v, describe(job))
}

// answer must name its prompt, or a page that is behind would approve a question that it never showed.
func (s *Site) answer(v *visit) error {
	if err := v.ParseForm(); err != nil {
		return invalid("the answer can't be read: %v", err)
	}
	prompt, err := strconv.ParseUint(v.PostFormValue("prompt"), 10, 32)
	if err != nil || prompt == 0 {
		return invalid("say which prompt the answer is for")
	}
	req := &controllerv1.AnswerRequest{JobId: v.jobID(), PromptId: uint32(prompt), Answer: []byte(v.PostFormValue("answer"))}
	if err := s.Service.Answer(v.Context(), v.caller, req); err != nil {
		return err
	}
	return sendJSON(v, struct{}{})
}

type hostView struct {
	Name, Address, Version, State, Problem string
	Labels                                 map[string]string
	LastSeen, Expires, Left                string
	Expiring                               bool
}

func describeHost(h *controllerv1.Host) hostView {
	view := hostView{
		Name: h.GetName(), Address: report.HostPlace(h), Version: h.GetVersion(), State: "reachable",
		Problem: h.GetProblem(), Labels: h.GetLabels(), LastSeen: stamp(h.GetLastSeen()), Expires: stamp(h.GetCertificateExpires()),
	}
	if view.Problem != "" {
		view.State = "unreachable"
	} else if len(h.GetTroubles()) > 0 {
		view.State = "degraded"
		view.Problem = strings.Join(h.GetTroubles(), "; ")
	} else if view.LastSeen == "" {
		view.State = "unchecked"
	}
	if view.Expires != "" {
		left := time.Until(h.GetCertificateExpires().AsTime())
		view.Left, view.Expiring = timeLeft(left), left < expiresSoon
	}
	return view
}

func timeLeft(left time.Duration) string {
	switch hours := int(left.Round(time.Hour).Hours()); {
	case left <= 0:
		return "expired"
	case hours < 2:
		return fmt.Sprintf("in %d min", int(left.Minutes())+1)
	case hours < 48:
		return fmt.Sprintf("in %d hours", hours)
	default:
		return fmt.Sprintf("in %d days", hours/24)
	}
}

func (s *Site) hostsPage(v *visit) error {
	hosts, err := s.Service.Hosts(v.Context(), v.caller)
	if err != nil {
		return err
	}
	var view struct {
		Hosts       []*controllerv1.Host
		Unreachable int
	}
	troubled := func(h *controllerv1.Host) int { return min(1, len(h.GetProblem())) }
	slices.SortStableFunc(hosts, func(a, b *controllerv1.Host) int { return cmp.Compare(troubled(b), troubled(a)) })
	for _, h := range hosts {
		view.Unreachable += troubled(h)
	}
	view.Hosts = hosts
	return render(v, http.StatusOK, "hosts", "Hosts", view)
}
