package web

import (
	"context"
	"net/http"
	"net/url"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/controller/internal/server/access"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

const savedPath = "/saved"

// savedJobPath takes PROJECT/JOB.
func savedJobPath(name string) string { return (&url.URL{Path: savedPath + "/" + name}).String() }

type projectView struct {
	*controllerv1.Project
	Rows []savedRow
}

// savedRow is a saved job in the list.
type savedRow struct {
	*controllerv1.SavedJob
	// Last is the latest of its jobs that the caller may see.
	Last      *jobRow
	Schedules []scheduleView
}

type scheduleView struct {
	*controllerv1.Schedule
	Result *jobView
	// WasSkipped says that its latest time made no job.
	WasSkipped bool
}

func describeSchedule(schedule *controllerv1.Schedule) scheduleView {
	view := scheduleView{Schedule: schedule, WasSkipped: schedule.GetSkipped().AsTime().After(schedule.GetLast().AsTime())}
	if job := schedule.GetLastJob(); job != nil {
		view.Result = new(describe(job))
	}
	return view
}

func (s *Site) savedPage(v *visit) error {
	ctx := v.Context()
	projects, err := s.Service.ListProjects(ctx, v.caller)
	if err != nil {
		return err
	}
	schedules, err := s.Service.Schedules(ctx, v.caller)
	if err != nil {
		return err
	}
	schedulesOf := map[string][]scheduleView{}
	for _, schedule := range schedules {
		name := schedule.GetSavedJob()
		schedulesOf[name] = append(schedulesOf[name], describeSchedule(schedule))
	}
	var view struct {
		Projects []projectView
		Plans    []planView
	}
	for _, project := range projects {
		shown := projectView{Project: project}
		for _, job := range project.GetJobs() {
			last, err := s.lastRun(ctx, v.caller, job.GetName())
			if err != nil {
				return err
			}
			shown.Rows = append(shown.Rows, savedRow{SavedJob: job, Last: last, Schedules: schedulesOf[job.GetName()]})
		}
		view.Projects = append(view.Projects, shown)
	}
	view.Plans, err = s.openPlans(v)
	if err != nil {
		return err
	}
	return render(v, http.StatusOK, "saved", "Saved jobs", view)
}

func (s *Site) lastRun(ctx context.Context, c *access.Caller, savedJob string) (*jobRow, error) {
	jobs, err := s.Service.Jobs(ctx, c, &controllerv1.ListJobsRequest{SavedJob: savedJob, Limit: 1})
	if len(jobs) == 0 {
		return nil, err
	}
	return new(rowFor(jobs[0], "")), nil
}

// savedJob finds PROJECT/JOB as it is declared now.
func (s *Site) savedJob(v *visit, name string) (*controllerv1.Project, *controllerv1.SavedJob, error) {
	projects, err := s.Service.ListProjects(v.Context(), v.caller)
	if err != nil {
		return nil, nil, err
	}
	for _, project := range projects {
		for _, job := range project.GetJobs() {
			if job.GetName() == name {
				return project, job, nil
			}
		}
	}
	return nil, nil, status.Errorf(codes.NotFound, "there is no saved job %.200q that you may see", name)
}
