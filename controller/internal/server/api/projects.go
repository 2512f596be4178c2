package api

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/controller/internal/project/saved"
	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/controller/internal/server/projects"
	"github.com/drover-project/drover/controller/internal/server/store"
	"github.com/drover-project/drover/internal/diag"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// The limits on a project's secrets.
const (
	maxSecret  = 64 << 10
	maxSecrets = 100
)

// firstSyncWait is how long a list waits for a new project, so that a server that has just started shows its jobs.
const firstSyncWait = 5 * time.Second

// ListProjects gives the projects that the caller may see, with those of their saved jobs that it may.
func (s *Service) ListProjects(ctx context.Context, c *access.Caller) (shown []*controllerv1.Project, err error) {
	waiting, cancel := context.WithTimeout(ctx, firstSyncWait)
	defer cancel()
	for _, config := range s.Projects.Configs() {
		if c.MaySeeProject(config.Name) {
			s.Projects.AwaitFirst(waiting, config.Name)
		}
	}
	all, err := s.Projects.All(ctx)
	for _, project := range all {
		if c.MaySeeProject(project.Name) {
			shown = append(shown, showProject(c, project))
		}
	}
	return shown, err
}

func showProject(c *access.Caller, project *projects.Project) *controllerv1.Project {
	shown := &controllerv1.Project{
		Name:        project.Name,
		Commit:      project.Revision.GetCommit(),
		Checked:     project.State.Checked,
		Problem:     project.State.Problem,
		Unreachable: project.State.Unreachable,
		MayManage:   c.MayManage(project.Name),
	}
	if shown.GetMayManage() {
		shown.Git = project.Git
		shown.Branch = project.Branch
	}
	for _, job := range project.File.Jobs {
		if c.MaySeeSaved(project.Name + "/" + job.Name) {
			shown.Jobs = append(shown.Jobs, showSavedJob(c, project, job))
		}
	}
	return shown
}

func showSavedJob(c *access.Caller, project *projects.Project, job *saved.Job) *controllerv1.SavedJob {
	name := project.Name + "/" + job.Name
	_, _, mayLaunch := c.GrantLaunch(name)
	shown := &controllerv1.SavedJob{
		Name: name, Description: job.Description, Playbook: job.Playbook, Inventory: job.Inventory, Limit: job.Limit,
		Tags: job.Tags, SkipTags: job.SkipTags, Check: job.Check, Approval: job.Approval, MayLaunch: mayLaunch,
	}
	for _, in := range job.Inputs {
		choices := in.Choices
		if in.Type == saved.Hosts && mayLaunch {
			choices, _ = project.HostChoices(job.Name, in.Name)
		}
		shown.Inputs = append(shown.Inputs, &controllerv1.Input{
			Name: in.Name, Description: in.Description, Required: in.Required, Default: in.Default,
			Type:    controllerv1.InputType(controllerv1.InputType_value["INPUT_TYPE_"+strings.ToUpper(string(in.Type))]),
			Pattern: in.Pattern, Min: in.Min, Max: in.Max, Choices: choices, Group: in.Group,
		})
	}
	return shown
}

func (s *Service) noSuchProject(c *access.Caller, name string) error {
	var others []string
	for _, config := range s.Projects.Configs() {
		if c.MaySeeProject(config.Name) {
			others = append(others, config.Name)
		}
	}
	return status.Errorf(codes.NotFound, "there is no project %.80q; %s", name,
		cmp.Or(diag.DidYouMean(name, others), "projects are named in the server's server.yml"))
}

// checkManages says why the caller may not manage a project, if so.
func (s *Service) checkManages(c *access.Caller, project string) error {
	if len(project) > maxText || !c.MayManage(project) {
		return denied(c, "manage that project")
	}
	if _, ok := s.Projects.Config(project); !ok {
		return s.noSuchProject(c, project)
	}
	return nil
}

// SyncProject fetches a project anew, and gives it with its problem, if it has one.
func (s *Service) SyncProject(ctx context.Context, c *access.Caller, name string) (*controllerv1.Project, error) {
	if err := s.checkManages(c, name); err != nil {
		return nil, err
	}
	project, err := s.Projects.Sync(ctx, name, true)
	if err != nil {
		return nil, err
	}
	return showProject(c, project), nil
}

// SetSecret stores a secret without the space around it, as Ansible reads a password file.
func (s *Service) SetSecret(ctx context.Context, c *access.Caller, req *controllerv1.SetSecretRequest) error {
	project, name := req.GetProject(), req.GetName()
	others, err := s.Secrets(ctx, c, project)
	if err != nil {
		return err
	}
	others = slices.DeleteFunc(others, func(other *controllerv1.Secret) bool { return other.GetName() == name })
	value := bytes.TrimSpace(bytes.TrimPrefix(req.GetValue(), []byte("\ufeff")))
	switch nameErr := saved.CheckName(name); {
	case nameErr != nil:
		return invalid("%v", nameErr)
	case len(value) == 0 || len(value) > maxSecret:
		return invalid("a secret must have from 1 byte to %d KiB", maxSecret>>10)
	case name == projects.DeployKey && !bytes.Contains(value, []byte("PRIVATE KEY-----")):
		return invalid("%s must be a private key for ssh, not the .pub file", name)
	case len(others) >= maxSecrets:
		return status.Errorf(codes.FailedPrecondition, "the project has %d secrets, which is the limit; delete some", maxSecrets)
	}
	if err := s.Store.SetSecret(ctx, project, name, value, c.Name); err != nil {
		return err
	}
	if name == projects.DeployKey || name == projects.GitToken {
		_, err = s.Store.AskSync(ctx, project, false)
	}
	return err
}

// DeleteSecret removes a secret. Jobs that have been launched keep their vault passwords.
func (s *Service) DeleteSecret(ctx context.Context, c *access.Caller, project, name string) error {
	if err := s.checkManages(c, project); err != nil {
		return err
	}
	err := s.Store.DeleteSecret(ctx, project, name)
	if errors.Is(err, store.ErrNotFound) {
		return status.Errorf(codes.NotFound, "%s has no secret %.80q; `drover secrets list %[1]s` names them", project, name)
	}
	return err
}

// Secrets names a project's secrets.
func (s *Service) Secrets(ctx context.Context, c *access.Caller, project string) ([]*controllerv1.Secret, error) {
	if err := s.checkManages(c, project); err != nil {
		return nil, err
	}
	return s.Store.Secrets(ctx, project)
}
