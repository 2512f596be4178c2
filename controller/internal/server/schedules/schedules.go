// Package schedules launches saved jobs at the times of their projects' schedules.
// Every replica watches the clock, and the store lets only one of them take each time.
package schedules

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/controller/internal/project/saved"
	"github.com/drover-project/drover/controller/internal/server/api"
	"github.com/drover-project/drover/controller/internal/server/notify"
	"github.com/drover-project/drover/controller/internal/server/store"
)

// grace is how late a schedule may still start. It covers a restart, and a replica's death.
const grace = time.Minute

// Scheduler's methods are for queue.Worker.
type Scheduler struct {
	Service       *api.Service
	Notifications notify.Notifications
	Link          notify.Link
	Log           *zap.Logger

	inHand sync.Map // The names of the schedules that Fire has.
}

// Due brings the store in line with the projects, and lists the schedules whose time has come.
func (s *Scheduler) Due(ctx context.Context) (due []string, err error) {
	projects, err := s.Service.Projects.All(ctx)
	if err != nil || len(projects) == 0 {
		return nil, err
	}
	now, nowErr := s.Service.Store.Now(ctx)
	stored, storedErr := s.Service.Store.Schedules(ctx)
	if err := errors.Join(nowErr, storedErr); err != nil {
		return nil, err
	}
	var changed []store.Schedule
	known := map[string]bool{} // The projects whose drover.yml has been read.
	for _, project := range projects {
		known[project.Name] = project.Revision != nil
		for _, schedule := range project.File.Schedules {
			name := project.Name + "/" + schedule.Name
			standing := stored[name]
			delete(stored, name)
			if line := schedule.Cron.String(); standing.Line != line {
				changed = append(changed, store.Schedule{Name: name, Line: line, Due: schedule.Cron.Next(now)})
			} else if !standing.Due.After(now) {
				due = append(due, fmt.Sprint(name, " ", standing.Due.Unix())) // So that each time has a ticket of its own.
			}
		}
	}
	var gone []string
	for name := range stored {
		if project, _, _ := strings.Cut(name, "/"); known[project] {
			gone = append(gone, name)
		}
	}
	if len(changed)+len(gone) > 0 {
		err = s.Service.Store.ChangeSchedules(ctx, changed, gone)
	}
	return due, err
}

// Fire launches or skips a schedule that is due, and moves it on.
func (s *Scheduler) Fire(ctx context.Context, id string) error {
	name, _, _ := strings.Cut(id, " ")
	if _, taken := s.inHand.LoadOrStore(name, nil); taken {
		return nil
	}
	defer s.inHand.Delete(name)
	projectName, scheduleName, _ := strings.Cut(name, "/")
	project, err := s.Service.Projects.Get(ctx, projectName)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	schedule := project.File.Schedule(scheduleName)
	standing, standingErr := s.Service.Store.Schedule(ctx, name)
	now, nowErr := s.Service.Store.Now(ctx)
	if err := errors.Join(standingErr, nowErr); err != nil {
		return err
	}
	if schedule == nil || standing.Line != schedule.Cron.String() || standing.Due.After(now) {
		return nil
	}
	tick, missed := tickAt(now, standing, schedule.Cron)
	if missed {
		err = s.skip(ctx, tick, "no server took it up within a minute of its time", nil)
	} else {
		err = s.launch(ctx, tick, projectName+"/"+schedule.Job.Name, schedule)
	}
	if errors.Is(err, store.ErrTickTaken) {
		return nil
	}
	return err
}

// tickAt takes a schedule that is due. Times from before the grace are missed, all in one tick. Of later ones, only the last runs.
func tickAt(now time.Time, standing store.Schedule, cron saved.Cron) (tick store.Tick, missed bool) {
	tick = store.Tick{From: standing, At: standing.Due}
	if oldest := now.Add(-grace); !tick.At.After(oldest) {
		tick.Next = cron.Next(oldest)
		return tick, true
	}
	for tick.Next = cron.Next(tick.At); !tick.Next.After(now); tick.Next = cron.Next(tick.At) {
		tick.At = tick.Next
	}
	return tick, false
}

func (s *Scheduler) launch(ctx context.Context, tick store.Tick, savedJob string, schedule *saved.Schedule) error {
	busy, err := s.whyBusy(ctx, tick.From.LastJobID)
	if err != nil {
		return err
	} else if busy != "" {
		return s.skip(ctx, tick, busy, nil)
	}
	job, err := s.Service.LaunchScheduled(ctx, tick, savedJob, schedule)
	if err == nil {
		s.Log.Info("schedule fired", zap.String("schedule", tick.From.Name), zap.Time("for", tick.At), zap.String("job", job.GetId()))
		return nil
	}
	refusal, refused := status.FromError(err)
	if !refused {
		return err
	}
	message := notify.Message{Event: notify.Failure, Time: tick.At, SavedJob: savedJob, Schedule: tick.From.Name}
	failure := &store.FailedLaunch{SavedJob: savedJob, Deliveries: s.Notifications.Deliveries(s.Link.Add(message))}
	return s.skip(ctx, tick, refusal.Message(), failure)
}

func (s *Scheduler) skip(ctx context.Context, tick store.Tick, cause string, failure *store.FailedLaunch) error {
	err := s.Service.Store.SkipTick(ctx, tick, cause, failure)
	if err == nil {
		s.Log.Warn("schedule skipped", zap.String("schedule", tick.From.Name), zap.Time("for", tick.At), zap.String("cause", cause))
	}
	return err
}

// whyBusy is empty once all that a job began is over. A plan lasts until it has expired, or the job that applies it is over.
func (s *Scheduler) whyBusy(ctx context.Context, jobID string) (string, error) {
	job, err := s.Service.Store.Job(ctx, jobID)
	if err != nil {
		return "", unlessGone(err)
	}
	if !job.Over() {
		return fmt.Sprintf("its last job, %s, was still %s", jobID, api.StateName(job.GetState())), nil
	}
	plan, err := s.Service.Store.Plan(ctx, jobID)
	switch plan.GetState() {
	case store.PlanWaiting, store.PlanApproved:
		return fmt.Sprintf("the plan of its last job, %s, had yet to be approved and applied", jobID), nil
	case store.PlanApplied:
		return s.whyBusy(ctx, plan.GetApplyJobId())
	}
	return "", unlessGone(err)
}

func unlessGone(err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}
