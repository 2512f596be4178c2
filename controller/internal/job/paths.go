package job

import (
	"path/filepath"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/controller/internal/project/withheld"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// Path gives the job's copy of a path on the client. A relative one is the same for both.
func (j *Job) Path(onClient string) string {
	if !filepath.IsAbs(onClient) || bundle.Within(onClient, j.Dir) {
		return onClient
	}
	return j.root + onClient
}

// Emit sends an event, with paths as the client knows them. RunEnded waits for the job's files.
func (j *Job) Emit(e *eventsv1.Event) {
	switch kind := e.GetKind().(type) {
	case *eventsv1.Event_RunEnded:
		j.ended = e
		return
	case *eventsv1.Event_PlayStarted:
		j.asOnClient(&kind.PlayStarted.Playbook)
	case *eventsv1.Event_TaskStarted:
		j.position(kind.TaskStarted.GetPosition())
	case *eventsv1.Event_Included:
		j.asOnClient(&kind.Included.Name)
	case *eventsv1.Event_Notice:
		j.asOnClient(&kind.Notice.Text)
		j.failure(kind.Notice.GetFailure())
	case *eventsv1.Event_Result:
		j.result(e.GetHost(), kind.Result)
	}
	_ = j.link.Send(&controllerv1.FromJob{Kind: &controllerv1.FromJob_Event{Event: e}}) // listen notices a broken link.
}

func (j *Job) result(host string, r *eventsv1.Result) {
	_, onHost := j.used.Load(host)
	j.failure(r.GetFailure())
	onServer := j.guard.localSince == 0 && r.GetUser() != "" && (r.GetDelegatedTo() == "localhost" || !onHost && host == "localhost")
	if f := r.GetFailure(); onServer && f.GetClass() == eventsv1.FailureClass_FAILURE_CLASS_FAILED {
		f.Hint = strings.TrimSpace(f.GetHint() + "\n" + withheld.Hint)
	}
	for _, d := range r.GetDiffs() {
		j.asOnClient(&d.AfterHeader)
	}
	if r.GetFailure() != nil {
		r.Values = []byte(strings.ReplaceAll(string(r.GetValues()), j.root, ""))
	}
	if proto.Size(r) > bundle.MaxMessage {
		r.Values, r.Diffs = []byte(`{"msg":"left out of the job's events, for being over the server's limit of 32 MiB for one result"}`), nil
	}
}

func (j *Job) asOnClient(text *string) { *text = strings.ReplaceAll(*text, j.root, "") }

func (j *Job) position(at *eventsv1.Position) {
	if at != nil {
		j.asOnClient(&at.File)
	}
}

func (j *Job) failure(f *eventsv1.Failure) {
	if f == nil {
		return
	}
	j.asOnClient(&f.Message)
	j.asOnClient(&f.Hint)
	j.position(f.GetPosition())
}
