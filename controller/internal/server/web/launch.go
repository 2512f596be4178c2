package web

import (
	"crypto/rand"
	"maps"
	"net/http"
	"slices"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// launchForm is the form that launches a saved job, or resumes one of its jobs.
type launchForm struct {
	Project *controllerv1.Project
	Job     *controllerv1.SavedJob
	Fields  []*formField
	// Action is where it is sent, and Key makes one job of it however often that is.
	Action, Key string
	// Earlier is the job that is launched again or resumed.
	Earlier *controllerv1.Job
	// Resume has the choices so far, if the form resumes.
	Resume *resumeChoices
	// Dropped names the inputs that had a value, and that the job no longer has.
	Dropped []string
	Problem string
}

type resumeChoices struct {
	Unknown      string
	KeepFinished bool
}

func (s *Site) newLaunchForm(v *visit, name string) (*launchForm, error) {
	project, job, err := s.savedJob(v, name)
	return &launchForm{Project: project, Job: job, Action: savedJobPath(name), Key: rand.Text()}, err
}

// fill makes the fields. A resumed job keeps its inputs, and asks only for the secrets that it had.
func (f *launchForm) fill(given map[string]string) {
	dropped := maps.Clone(given)
	for _, in := range f.Job.GetInputs() {
		delete(dropped, in.GetName())
		if f.Resume == nil || slices.Contains(f.Earlier.GetSavedJob().GetSecretInputs(), in.GetName()) {
			f.Fields = append(f.Fields, new(newField(in, given)))
		}
	}
	f.Dropped = slices.Sorted(maps.Keys(dropped))
}

// askAgain marks the fields of secrets that had been given, since an optional one would else go missing unseen.
func (f *launchForm) askAgain(wasGiven func(*formField) bool) {
	for _, one := range f.Fields {
		if wasGiven(one) {
			one.Problem = "was not kept; type it again"
		}
	}
}

// mark puts each of a refusal's problems beside its field, and says whether all found one.
func (f *launchForm) mark(refusal *status.Status) bool {
	var violations []*errdetails.BadRequest_FieldViolation
	for _, detail := range refusal.Details() {
		if bad, ok := detail.(*errdetails.BadRequest); ok {
			violations = bad.GetFieldViolations()
		}
	}
	for _, violation := range violations {
		at := slices.IndexFunc(f.Fields, func(one *formField) bool { return one.GetName() == violation.GetField() })
		if at < 0 {
			return false
		}
		f.Fields[at].Problem = violation.GetDescription()
	}
	return len(violations) > 0
}

func (f *launchForm) show(v *visit, code int) error {
	return render(v, code, "launch", f.Job.GetName(), f)
}

func (v *visit) savedJobName() string { return v.PathValue("project") + "/" + v.PathValue("job") }

func (s *Site) launchPage(v *visit) error {
	form, err := s.newLaunchForm(v, v.savedJobName())
	if err != nil {
		return err
	}
	form.fill(nil)
	return form.show(v, http.StatusOK)
}

// formAfter gives an empty form for the saved job of the job in the address.
func (s *Site) formAfter(v *visit) (*launchForm, error) {
	earlier, err := s.Service.Job(v.Context(), v.caller, v.jobID())
	switch {
	case err != nil:
		return nil, err
	case earlier.GetSavedJob() == nil:
		return nil, invalid("the job %s was not launched from a saved job", earlier.GetId())
	case earlier.GetPartial():
		return nil, status.Error(codes.PermissionDenied, "that job has other hosts than yours, so you may not see its inputs")
	}
	form, err := s.newLaunchForm(v, earlier.GetSavedJob().GetName())
	form.Earlier = earlier
	return form, err
}

// againPage is a launch like any other, so an input that is emptied in it stays empty.
func (s *Site) againPage(v *visit) error {
	form, err := s.formAfter(v)
	if err != nil {
		return err
	}
	earlier := form.Earlier.GetSavedJob()
	form.fill(earlier.GetInputs())
	form.askAgain(func(f *formField) bool {
		return f.IsOptional() && slices.Contains(earlier.GetSecretInputs(), f.GetName())
	})
	return form.show(v, http.StatusOK)
}

func (s *Site) newResumeForm(v *visit) (*launchForm, error) {
	form, err := s.formAfter(v)
	if err != nil {
		return nil, err
	}
	form.Action = jobPath(v.jobID()) + "/resume"
	form.Resume = &resumeChoices{Unknown: v.PostForm.Get("unknown"), KeepFinished: v.PostForm.Has("keep-finished")}
	return form, nil
}

func (s *Site) resumePage(v *visit) error {
	form, err := s.newResumeForm(v)
	if err != nil {
		return err
	}
	if _, err := s.Service.GetOrigin(v.Context(), v.caller, &controllerv1.GetOriginRequest{JobId: v.jobID()}); err != nil {
		return err
	}
	form.fill(nil)
	return form.show(v, http.StatusOK)
}

func (s *Site) launch(v *visit) error {
	req := &controllerv1.LaunchRequest{SavedJob: v.savedJobName()}
	return s.submit(v, req, func(v *visit) (*launchForm, error) { return s.newLaunchForm(v, v.savedJobName()) })
}

func (s *Site) resume(v *visit) error {
	resume := &controllerv1.Resume{Id: v.jobID(), KeepFinished: v.PostForm.Has("keep-finished")}
	switch choice := v.PostForm.Get("unknown"); choice {
	case "run", "skip":
		resume.RunUnknown = map[string]bool{"": choice == "run"}
	case "":
	default:
		return invalid("a task of unknown outcome is to run or to skip, not %.80q", choice)
	}
	return s.submit(v, &controllerv1.LaunchRequest{Resume: resume}, s.newResumeForm)
}

// submit leads to the job, or shows the form again, as it is at the current commit, with why not.
func (s *Site) submit(v *visit, req *controllerv1.LaunchRequest, newForm func(*visit) (*launchForm, error)) error {
	req.RequestKey = v.PostForm.Get("key")
	req.Commit = v.PostForm.Get("commit")
	if req.GetRequestKey() == "" || req.GetCommit() == "" {
		return invalid("the form lacks its key or its commit; load it again")
	}
	shown, secrets := readInputs(v.PostForm)
	req.Inputs = maps.Clone(secrets)
	maps.Copy(req.GetInputs(), shown)
	launched, refusal := s.Service.Launch(v.Context(), v.caller, req)
	if refusal == nil {
		return v.redirect(jobPath(launched.GetJob().GetId()))
	}
	form, err := newForm(v)
	if err != nil {
		return refusal
	}
	form.fill(shown)
	form.askAgain(func(f *formField) bool { return secrets[f.GetName()] != "" })
	code, problem := s.explain(v, refusal)
	switch {
	case status.Code(refusal) == codes.AlreadyExists: // It keeps its new key.
		form.Problem = "this form has launched a job already, with other inputs; send it again to launch a second one"
		return form.show(v, code)
	case form.mark(status.Convert(refusal)):
		form.Problem = "nothing was launched; mend what is marked below"
	default:
		form.Problem = problem
	}
	form.Key = req.GetRequestKey() // After a fault of the database, the job may exist all the same.
	return form.show(v, code)
}
