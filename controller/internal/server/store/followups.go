package store

import (
	"context"
	"errors"
	"fmt"
)

// FollowUp is all that comes of a launched job's end.
type FollowUp struct {
	// Failing says that the last job of its series has failed.
	Failing bool

	Drift, DriftGone []Drift
	Deliveries       []Delivery

	jobID, series string
	turn          int64
}

// series keeps apart the jobs whose success says nothing of each other's failure.
func series(savedJob, schedule string, appliesPlan bool) string {
	return fmt.Sprint(savedJob, " ", schedule, " ", flag(appliesPlan))
}

func (q session) setFailing(series string, failing bool) error {
	if failing {
		return q.exec(`INSERT INTO failing VALUES ($1) ON CONFLICT DO NOTHING`, series)
	}
	return q.exec(`DELETE FROM failing WHERE series = $1`, series)
}

// noteEnd is part of the transaction that ends a job, so that no death of a server comes between it and its follow-up.
func (q session) noteEnd(id string) error {
	err := q.execOr(ErrNotFound, `INSERT INTO ended_jobs SELECT id FROM jobs WHERE id = $1 AND saved_job <> ''`, id)
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	q.leave(FollowUpJob, id)
	return err
}

// EndedJobs gives the ids of the jobs that wait for a follow-up, in the order of their ends.
func (s *Store) EndedJobs(ctx context.Context) ([]string, error) {
	return column[string](s.read(ctx), `SELECT job_id FROM ended_jobs ORDER BY (SELECT ended FROM jobs WHERE id = job_id), job_id`)
}

// BeginFollowUp comes before any reading of the drift that the follow-up changes.
func (s *Store) BeginFollowUp(ctx context.Context, job Job) (FollowUp, error) {
	launch := job.GetSavedJob()
	f := FollowUp{jobID: job.GetId(), series: series(launch.GetName(), launch.GetSchedule(), job.GetKind() == "apply")}
	err := s.read(ctx).one([]any{&f.turn, &f.Failing},
		`SELECT turns, EXISTS (SELECT 1 FROM failing WHERE series = $1) FROM mutexes WHERE name = 'follow_ups'`, f.series)
	return f, err
}

// SaveFollowUp returns ErrNotHeld if another replica has saved one since BeginFollowUp.
func (s *Store) SaveFollowUp(ctx context.Context, f FollowUp) error {
	drift, err := driftRows(f.Drift)
	if err != nil {
		return err
	}
	return s.write(ctx, func(q session) error {
		if err := q.execOr(ErrNotHeld, `UPDATE mutexes SET turns = turns + 1 WHERE name = 'follow_ups' AND turns = $1`, f.turn); err != nil {
			return err
		}
		if err := q.execOr(ErrNotHeld, `DELETE FROM ended_jobs WHERE job_id = $1`, f.jobID); err != nil {
			return err
		}
		if err := q.setFailing(f.series, f.Failing); err != nil {
			return err
		}
		if err := q.saveDrift(drift, f.DriftGone); err != nil {
			return err
		}
		return q.deliver(f.Deliveries)
	})
}
