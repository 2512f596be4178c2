package api

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/controller/internal/job"
	"github.com/drover-project/drover/controller/internal/project/saved"
	"github.com/drover-project/drover/controller/internal/run"
	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/controller/internal/server/projects"
	"github.com/drover-project/drover/controller/internal/server/store"
	"github.com/drover-project/drover/internal/diag"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// syncWait is how long a launch waits for a project that has not been fetched.
const syncWait = 30 * time.Second

// launch is one request to launch a saved job.
type launch struct {
	*controllerv1.LaunchRequest
	caller *access.Caller
	// check runs the job in check mode with diffs, as only a schedule may ask.
	check bool
	tick  *store.Tick
	// afterCheck says that the job to launch again ran in check mode.
	afterCheck bool
}

// Launch queues a saved job at its project's current commit.
func (s *Service) Launch(ctx context.Context, c *access.Caller, req *controllerv1.LaunchRequest) (*controllerv1.LaunchResponse, error) {
	if !c.May(access.Launch) {
		return nil, denied(c, "launch saved jobs")
	}
	return s.launch(ctx, launch{LaunchRequest: proto.CloneOf(req), caller: c})
}

// LaunchScheduled is Launch for one time of a schedule, or store.ErrTickTaken. A check runs with diffs,
// and needs no approval. A plan that it makes is applied as soon as it is approved.
func (s *Service) LaunchScheduled(ctx context.Context, tick store.Tick, savedJob string, schedule *saved.Schedule) (*controllerv1.Job, error) {
	req := &controllerv1.LaunchRequest{SavedJob: savedJob, Inputs: schedule.Inputs}
	launched, err := s.launch(ctx, launch{LaunchRequest: req, caller: s.Policy.ForSchedule(tick.From.Name), check: schedule.Check, tick: &tick})
	return launched.GetJob(), err
}

func (s *Service) launch(ctx context.Context, l launch) (*controllerv1.LaunchResponse, error) {
	digest, err := l.digest()
	if err != nil {
		return nil, err
	}
	l.RequestKey = cmp.Or(l.GetRequestKey(), rand.Text())
	response := &controllerv1.LaunchResponse{}
	made, err := s.queueOnce(ctx, l.caller.Owner, l.GetRequestKey(), func() (made store.Job, err error) {
		made, response.Warning, err = s.queueLaunch(ctx, l, digest)
		return made, err
	})
	if errors.Is(err, store.ErrNotResumable) {
		return nil, notResumable(l.GetResume().GetId())
	} else if err != nil {
		return nil, err
	}
	same, err := s.Store.MadeFrom(ctx, made.GetId(), digest)
	if err == nil && (!same || !l.caller.MayOnJob(made, access.View)) {
		return nil, status.Error(codes.AlreadyExists, "that request key has made another job; give each launch a key of its own")
	}
	response.Job = s.shown(made)
	return response, err
}

// digest checks the request's form. It leaves out the commit, so that a retry after a push finds the same job.
func (l launch) digest() ([]byte, error) {
	ways := slices.DeleteFunc([]string{l.GetSavedJob(), l.GetAgain(), l.GetResume().GetId()}, func(way string) bool { return way == "" })
	if len(ways) != 1 {
		return nil, invalid("name a saved job as PROJECT/JOB, or a job to launch again, or one to resume")
	}
	if max(len(ways[0]), len(l.GetRequestKey())) > maxText {
		return nil, invalid("a name and a request key may each have at most %d bytes", maxText)
	}
	work := &controllerv1.LaunchRequest{SavedJob: l.GetSavedJob(), Again: l.GetAgain(), Resume: l.GetResume(), Inputs: l.GetInputs()}
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(work)
	if err != nil {
		return nil, invalid("the inputs must be text in UTF-8")
	}
	sum := sha256.Sum256(encoded)
	return sum[:], nil
}

func (s *Service) queueLaunch(ctx context.Context, l launch, digest []byte) (made store.Job, warning string, err error) {
	if err := s.takeEarlier(ctx, &l); err != nil {
		return made, "", err
	}
	name, c := l.GetSavedJob(), l.caller
	project, declared, err := s.launchable(ctx, c, name)
	if err != nil {
		return made, "", err
	}
	rule, limits, ok := c.GrantLaunch(name)
	if !ok {
		return made, "", denied(c, "launch "+name+" on any of its project's hosts, as any of its users")
	}
	commit := project.Revision.GetCommit()
	if seen := l.GetCommit(); seen != "" && seen != commit {
		return made, "", status.Errorf(codes.FailedPrecondition, "%s has moved on to the commit %s; look at the job again, then launch it",
			project.Name, projects.ShortCommit(commit))
	}
	values, err := declared.Values(l.GetInputs())
	if err := errors.Join(err, checkHostChoices(project, declared, values)); err != nil {
		return made, "", invalidInputs(err)
	}
	spec, err := l.spec(project, declared, values)
	if err != nil {
		return made, "", err
	}
	spec.VaultPasswords, err = s.Projects.VaultPasswords(ctx, project.Config)
	if errors.Is(err, store.ErrOtherRepository) {
		return made, "", notLaunchable(project, err.Error())
	}
	proof, proofErr := json.Marshal(c.Proof)
	if err := cmp.Or(err, proofErr, s.checkRoom(ctx, c)); err != nil {
		return made, "", err
	}
	record := &controllerv1.Job{
		Kind: run.Kind(spec), Title: spec.GetTitle(), Caller: c.Name, Rule: rule, Revision: commit, Request: requestOf(spec),
		SavedJob: &controllerv1.SavedJobRun{
			Name: name, Project: project.Name, Commit: commit,
			Inputs: values.Shown, SecretInputs: values.Secret, Schedule: c.Proof.Schedule,
		},
	}
	queued := store.Job{Job: record, Owner: c.Owner, Serial: c.Serial, Proof: string(proof), Digest: digest, Limits: limits, Tick: l.tick}
	spec.Attended = l.GetInteractive()
	made, err = s.Store.CreateJob(ctx, queued, l.GetRequestKey(), spec, l.GetInteractive() && c.MayOnJob(queued, access.Answer))
	if problem := project.State.Problem; problem != "" {
		warning = "the job runs at the last good commit, " + projects.ShortCommit(commit) + ", since " + problem
	}
	return made, warning, err
}

func (l launch) spec(project *projects.Project, declared *saved.Job, values saved.Values) (*run.Spec, error) {
	spec := job.InProject(declared.Spec())
	spec.SavedJob = l.GetSavedJob()
	spec.Title = l.GetSavedJob()
	spec.Inputs = values.Run
	spec.FileList = project.Revision.GetFileList()
	spec.Resume = l.GetResume()
	switch {
	case spec.GetResume() != nil && (declared.Approval || declared.Check):
		return nil, status.Error(codes.FailedPrecondition, "the saved job now needs approval or is a check; launch it anew")
	case l.afterCheck && !declared.Check:
		return nil, status.Errorf(codes.FailedPrecondition,
			"the job %s was only a check, and a launch would change the hosts; if that is meant, launch %s by name", l.GetAgain(), l.GetSavedJob())
	case l.check || declared.Check:
		spec.Check = true
		spec.Diff = spec.GetDiff() || l.check
		spec.Title += " --check"
	case declared.Approval: // It gets no origin, since a resume would run a commit that nobody has approved.
		spec.Planning = &controllerv1.Planning{OtherApprover: true}
	case l.caller.Proof.Schedule == "":
		spec.Origin = &controllerv1.Origin{SavedJob: l.GetSavedJob()}
	}
	return spec, nil
}

// launchable finds a saved job that the caller may launch now. It tells nobody else whether that exists.
func (s *Service) launchable(ctx context.Context, c *access.Caller, name string) (*projects.Project, *saved.Job, error) {
	projectName, jobName, ok := strings.Cut(name, "/")
	if !ok {
		return nil, nil, notSavedJobName(name)
	}
	if !c.MayLaunch(name) {
		return nil, nil, denied(c, "launch "+name)
	}
	project, err := s.Projects.Get(ctx, projectName)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil, s.noSuchProject(c, projectName)
	}
	if err == nil && notReady(project) != nil {
		project, err = s.syncForLaunch(ctx, project)
	}
	if err != nil {
		return nil, nil, err
	}
	if err := notReady(project); err != nil {
		return nil, nil, err
	}
	declared := project.File.Job(jobName)
	if declared != nil {
		return project, declared, nil
	}
	others := slices.DeleteFunc(project.File.JobNames(), func(other string) bool { return !c.MayLaunch(projectName + "/" + other) })
	hint := cmp.Or(diag.DidYouMean(jobName, others), project.State.Problem, "`drover launch` alone lists them")
	return nil, nil, status.Errorf(codes.NotFound, "%s has no saved job %q at its commit %s; %s",
		projectName, jobName, projects.ShortCommit(project.Revision.GetCommit()), hint)
}

func notSavedJobName(name string) error {
	return invalid("a saved job is named PROJECT/JOB, not %.200q; `drover launch` alone lists them", name)
}

// syncForLaunch tries the repository once more, since it may be back, or the server may have only just started.
func (s *Service) syncForLaunch(ctx context.Context, project *projects.Project) (*projects.Project, error) {
	waiting, cancel := context.WithTimeout(ctx, syncWait)
	defer cancel()
	synced, err := s.Projects.Sync(waiting, project.Name, false)
	if err != nil && waiting.Err() != nil {
		return project, ctx.Err()
	}
	return synced, err
}

func notReady(project *projects.Project) error {
	if project.Revision != nil && (!project.State.Unreachable || project.LaunchWhenUnreachable) {
		return nil
	}
	return notLaunchable(project, cmp.Or(project.State.Problem, "it is still being fetched; try again soon"))
}

func notLaunchable(project *projects.Project, cause string) error {
	return status.Errorf(codes.FailedPrecondition, "no job of %s can be launched, since %s", project.Name, cause)
}

// checkHostChoices refuses early what the run would, where the group's hosts are known.
func checkHostChoices(project *projects.Project, declared *saved.Job, values saved.Values) error {
	for _, in := range declared.Inputs {
		choices, known := project.HostChoices(declared.Name, in.Name)
		if picked, given := values.Shown[in.Name]; known && given {
			if err := saved.CheckPicked(in.Name, in.Group, strings.Split(picked, ","), choices); err != nil {
				return err
			}
		}
	}
	return nil
}

// invalidInputs names each bad input in its details too, so that a form can show the problem beside the field.
func invalidInputs(err error) error {
	refusal, _ := status.New(codes.InvalidArgument, err.Error()).WithDetails(&errdetails.BadRequest{FieldViolations: violationsIn(err)})
	return refusal.Err()
}

func violationsIn(err error) (all []*errdetails.BadRequest_FieldViolation) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, one := range joined.Unwrap() {
			all = append(all, violationsIn(one)...)
		}
	} else if bad, ok := errors.AsType[saved.InputError](err); ok {
		all = append(all, &errdetails.BadRequest_FieldViolation{Field: bad.Name, Description: bad.Problem})
	}
	return all
}
