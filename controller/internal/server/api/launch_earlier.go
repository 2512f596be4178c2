package api

import (
	"context"
	"maps"
	"slices"

	"github.com/drover-project/drover/controller/internal/run"
	"github.com/drover-project/drover/controller/internal/server/access"
)

// takeEarlier completes a request that names an earlier job.
func (s *Service) takeEarlier(ctx context.Context, l *launch) error {
	id := l.GetAgain()
	if resume := l.GetResume(); resume.GetId() != "" {
		journals, err := s.Store.Journals(ctx, l.caller.Owner, resume.GetId())
		if err != nil {
			return err
		} else if len(journals) == 0 {
			return notResumable(resume.GetId())
		}
		resume.Id = journals[0].ID
		id = journals[0].Holder
	} else {
		l.Resume = nil
	}
	if id == "" {
		return nil
	}
	record, err := s.Job(ctx, l.caller, id)
	earlier := record.GetSavedJob()
	switch {
	case err != nil:
		return err
	case earlier == nil:
		return invalid("the job %s was not launched from a saved job", id)
	case record.GetPartial():
		return denied(l.caller, "see the inputs of a job that has other hosts than theirs")
	}
	for name := range l.GetInputs() {
		if l.GetResume() != nil && !slices.Contains(earlier.GetSecretInputs(), name) {
			return invalid("a resumed job keeps its inputs, so %.128q can't be given; launch it anew to change one", name)
		}
	}
	for _, name := range earlier.GetSecretInputs() {
		if _, given := l.GetInputs()[name]; !given {
			return invalid("the input %s is secret, and was not kept; give it again", name)
		}
	}
	inputs := map[string]string{}
	maps.Copy(inputs, earlier.GetInputs())
	maps.Copy(inputs, l.GetInputs())
	l.Inputs = inputs
	l.SavedJob = earlier.GetName()
	l.afterCheck = record.GetRequest().GetCheck()
	return nil
}

// checkNotLaunched keeps Submit from passing for a launch, and from replaying the journal of one under other playbooks.
func (s *Service) checkNotLaunched(ctx context.Context, c *access.Caller, spec *run.Spec) error {
	launched := spec.GetSavedJob() != "" || len(spec.GetInputs()) > 0 || spec.GetOrigin().GetSavedJob() != ""
	if id := spec.GetResume().GetId(); id != "" {
		journals, err := s.Store.Journals(ctx, c.Owner, id)
		if err != nil {
			return err
		}
		launched = launched || len(journals) > 0 && journals[0].Origin.GetSavedJob() != ""
	}
	if launched {
		return invalid("a saved job is started and resumed with Launch")
	}
	return nil
}
