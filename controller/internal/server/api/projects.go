package api

import (
	"cmp"
	"context"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/controller/internal/project/saved"
	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/controller/internal/server/projects"
	"github.com/drover-project/drover/internal/diag"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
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

func checkManages(c *access.Caller, project string) error {
	if len(project) > maxText || !c.MayManage(project) {
		return denied(c, "manage that project")
	}
	return nil
}

// managed finds a project of server.yml that the caller may manage.
func (s *Service) managed(c *access.Caller, project string) (projects.Config, error) {
	if err := checkManages(c, project); err != nil {
		return projects.Config{}, err
	}
	config, ok := s.Projects.Config(project)
	if !ok {
		return config, s.noSuchProject(c, project)
	}
	return config, nil
}

// SyncProject fetches a project anew, and gives it with its problem, if it has one.
func (s *Service) SyncProject(ctx context.Context, c *access.Caller, name string) (*controllerv1.Project, error) {
	if _, err := s.managed(c, name); err != nil {
		return nil, err
	}
	project, err := s.Projects.Sync(ctx, name, true)
	if err != nil {
		return nil, err
	}
	return showProject(c, project), nil
}
