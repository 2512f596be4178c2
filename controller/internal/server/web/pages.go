package web

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/controller/internal/server/api"
	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// jobView is a job in words, for templates and for the feed.
type jobView struct {
	ID, Title, State, Caller, Revision, Cause, Took string
	Kind, Created                                   string
	ExitCode                                        *int32
	Prompt                                          *promptView
	// Sign and Words are the state as it is shown, which may say more than State.
	Sign, Words string
	// NotRun has the hosts that the job never reached, once it is over.
	NotRun  []string
	Partial bool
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
		Kind: job.GetKind(), Partial: job.GetPartial(),
	}
	view.Sign, view.Words = stateOf(job)
	if started := job.GetStarted(); started != nil && job.GetEnded() != nil {
		view.Took = lasting(job.GetEnded().AsTime().Sub(started.AsTime()))
	} else if started != nil {
		view.Took = lasting(max(0, time.Since(started.AsTime())))
	}
	if p := job.GetPrompt(); p != nil {
		view.Prompt = &promptView{ID: p.GetId(), Text: plain(p.GetText()), Secret: p.GetSecret(), Timed: p.GetTimeout() != nil}
	}
	for _, result := range job.GetResults() {
		if job.ExitCode != nil && result.GetOutcome() == store.HostNotReached {
			view.NotRun = append(view.NotRun, result.GetHost())
		}
	}
	return view
}

func stateOf(job *controllerv1.Job) (sign, words string) {
	switch state := job.GetState(); {
	case job.GetPrompt() != nil && job.GetPrompt().GetTimeout() == nil:
		return "asking", "needs an answer"
	case job.GetWaitingForHosts() && state <= store.Running:
		return "waiting", "waiting for hosts"
	case job.GetMatchedNoHost() && state == store.Succeeded:
		return "warning", "matched no host"
	default:
		return api.StateName(state), api.StateName(state)
	}
}

// shortRevision keeps the mark of a tree with changes.
func shortRevision(revision string) string {
	commit, mark, _ := strings.Cut(revision, "-")
	if len(commit) < 40 || strings.Trim(commit, "0123456789abcdef") != "" {
		return revision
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

func (s *Site) jobPage(v *visit) error {
	job, err := s.Service.Job(v.Context(), v.caller, v.jobID())
	if err != nil {
		return err
	}
	view := struct {
		jobView
		Launch                                     *controllerv1.SavedJobRun
		MayCancel, MayAnswer, MayLaunch, MayResume bool
	}{jobView: describe(job), Launch: job.GetSavedJob()}
	view.MayCancel = s.Service.May(v.Context(), v.caller, job.GetId(), access.Cancel)
	view.MayAnswer = s.Service.May(v.Context(), v.caller, job.GetId(), access.Answer)
	view.MayLaunch = v.caller.MayLaunch(view.Launch.GetName()) && !job.GetPartial()
	if view.MayLaunch {
		_, err := s.Service.GetOrigin(v.Context(), v.caller, &controllerv1.GetOriginRequest{JobId: job.GetId()})
		view.MayResume = err == nil
	}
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
