package job

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"

	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/controller/internal/job/bundle"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

const outsideHint = "this job ran on a server, where the client's files outside the bundle can't be reached; " +
	"keep them in the project or send them with --bundle, and name them by relative paths or from ~"

// missedFile goes by words, since the complaint may be any program's.
var missedFile = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)no such file|permission denied|not (be )?found|(can't|cannot|could not|unable to) (find|access)|does not exist`)
})

// Path gives the job's copy of a path on the client. A relative one is the same for both.
func (j *Job) Path(onClient string) string {
	if !filepath.IsAbs(onClient) || bundle.Within(onClient, j.Dir) {
		return onClient
	}
	return j.root + onClient
}

// Missed warns of a lookup that found nothing at a path of the server's, since a playbook may take that for an answer.
// It leaves the path out, which may be under no_log.
func (j *Job) Missed(path string) (warning string) {
	if !filepath.IsAbs(path) || bundle.Within(filepath.Clean(path), j.Dir) {
		return ""
	} else if found, _ := filepath.Glob(path); slices.ContainsFunc(found, opens) {
		return ""
	}
	return "a lookup found nothing at an absolute path: " + outsideHint
}

// opens says more than that a file exists: Landlock lets a job see what it may not read.
func opens(path string) bool {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	return err == nil && file.Close() == nil
}

// Emit sends an event, with paths as the client knows them. RunEnded waits for the fetched files.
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
		j.failure(kind.Notice.GetFailure(), true, nil)
	case *eventsv1.Event_Result:
		j.result(e.GetHost(), kind.Result)
	}
	_ = j.link.Send(&controllerv1.FromJob{Kind: &controllerv1.FromJob_Event{Event: e}}) // listen notices a broken link.
}

func (j *Job) result(host string, r *eventsv1.Result) {
	_, onHost := j.used.Load(host)
	j.failure(r.GetFailure(), r.GetUser() == "" || r.GetDelegatedTo() == "localhost" || !onHost && host == "localhost", r.GetValues())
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

// failure explains a file that was missed on this side, where a local run may well have found it.
func (j *Job) failure(f *eventsv1.Failure, here bool, values []byte) {
	if f == nil {
		return
	}
	j.asOnClient(&f.Message)
	j.asOnClient(&f.Hint)
	j.position(f.GetPosition())
	if here && f.GetClass() == eventsv1.FailureClass_FAILURE_CLASS_FAILED && (missedFile().MatchString(f.GetMessage()) || missedFile().Match(values)) &&
		!strings.Contains(f.GetHint(), outsideHint) {
		f.Hint = strings.TrimSpace(f.GetHint() + "\n" + outsideHint)
	}
}
