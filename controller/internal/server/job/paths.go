package job

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/controller/internal/bundle"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

const outsideHint = "this job ran on a server, where the client's files outside the bundle can't be reached; " +
	"keep them in the project and use relative paths"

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

// Collect gives the place for a file that the client is to get at dest.
func (j *Job) Collect(dest string) string {
	dest = j.Path(dest)
	if abs, err := filepath.Abs(dest); err == nil && bundle.Within(abs, j.root) {
		j.fetched.Store(abs[len(j.root):], nil)
	}
	return dest
}

// sendFetched leaves out what is as the bundle had it, and what a later task has removed.
func (j *Job) sendFetched() (err error) {
	had := map[string]string{}
	for _, file := range j.GetCommand().GetFiles() {
		had[string(file.GetPath())] = string(file.GetSha256())
	}
	j.fetched.Range(func(dest, _ any) bool {
		err = filepath.WalkDir(j.root+dest.(string), func(at string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return nil
			}
			name := at[len(j.root):]
			file, err := bundle.Describe(at, name, nil)
			if err != nil || had[name] == string(file.GetSha256()) {
				return err
			}
			had[name] = string(file.GetSha256())
			return j.sendFile(at, file)
		})
		return err == nil
	})
	return err
}

func (j *Job) sendFile(at string, file *controllerv1.File) error {
	if err := j.link.Send(&controllerv1.FromJob{Kind: &controllerv1.FromJob_File{File: file}}); err != nil {
		return err
	}
	return bundle.Send(at, file.GetSize(), func(part []byte) error {
		return j.link.Send(&controllerv1.FromJob{Kind: &controllerv1.FromJob_Data{Data: part}})
	})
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
	if here && f.GetClass() == eventsv1.FailureClass_FAILURE_CLASS_FAILED && (missedFile().MatchString(f.GetMessage()) || missedFile().Match(values)) {
		f.Hint = strings.TrimSpace(f.GetHint() + "\n" + outsideHint)
	}
}
