package store

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// ErrTickTaken says that a schedule has moved on, at another replica's hand or for a new cron line.
var ErrTickTaken = errors.New("the schedule has moved on")

// Schedule is where a schedule stands. A time that has not been is zero.
type Schedule struct {
	Name string
	// Line is what Due was worked out from.
	Line               string
	Due, Last, Skipped time.Time
	LastJobID          string
	SkipCause          string
}

// Tick moves a schedule on from its due time, which only one Tick does.
type Tick struct {
	From Schedule
	// At is the time that runs or is skipped, and Next the one after it.
	At, Next time.Time
}

// Now is the database's time, on which replicas agree.
func (s *Store) Now(ctx context.Context) (time.Time, error) {
	var micros int64
	err := s.read(ctx).one([]any{&micros}, `SELECT {now}`)
	return time.UnixMicro(micros), err
}

// Schedules gives them all, by name.
func (s *Store) Schedules(ctx context.Context) (map[string]Schedule, error) {
	return s.read(ctx).schedules(`1 = 1`)
}

// Schedule has no name if there is none.
func (s *Store) Schedule(ctx context.Context, name string) (Schedule, error) {
	found, err := s.read(ctx).schedules(`name = $1`, name)
	return found[name], err
}

func (q session) schedules(where string, args ...any) (map[string]Schedule, error) {
	all := map[string]Schedule{}
	return all, q.each(func(rows *sql.Rows) error {
		var one Schedule
		var due, last, skipped int64
		err := rows.Scan(&one.Name, &one.Line, &due, &last, &one.LastJobID, &skipped, &one.SkipCause)
		one.Due = moment(due)
		one.Last = moment(last)
		one.Skipped = moment(skipped)
		all[one.Name] = one
		return err
	}, `SELECT name, line, due, last_due, last_job_id, skipped, skip_cause FROM schedules WHERE `+where, args...)
}

func moment(micros int64) time.Time {
	if micros == 0 {
		return time.Time{}
	}
	return time.UnixMicro(micros)
}

// ChangeSchedules sets the due times of schedules that are new or have a new line, and forgets those that are gone.
func (s *Store) ChangeSchedules(ctx context.Context, changed []Schedule, gone []string) error {
	var rows [][]any
	for _, one := range changed {
		rows = append(rows, []any{one.Name, one.Line, one.Due.UnixMicro()})
	}
	return s.write(ctx, func(q session) error {
		for _, name := range gone {
			err := errors.Join(q.exec(`DELETE FROM schedules WHERE name = $1`, name), q.exec(`DELETE FROM drift WHERE schedule = $1`, name))
			if err != nil {
				return err
			}
		}
		const ifOtherLine = `(name) DO UPDATE SET line = excluded.line, due = excluded.due WHERE schedules.line <> excluded.line`
		return q.insert("schedules (name, line, due)", rows, ifOtherLine)
	})
}

// FailedLaunch is a skip that counts as a failure.
type FailedLaunch struct {
	SavedJob   string
	Deliveries []Delivery
}

// SkipTick makes no job, and notes why. failure may be nil.
func (s *Store) SkipTick(ctx context.Context, tick Tick, cause string, failure *FailedLaunch) error {
	return s.write(ctx, func(q session) error {
		if err := q.tick(tick, `skipped = $5, skip_cause = $6`, text(cause)); err != nil || failure == nil {
			return err
		}
		if err := q.setFailing(series(failure.SavedJob, tick.From.Name, false), true); err != nil {
			return err
		}
		return q.deliver(failure.Deliveries)
	})
}

// spendTick is part of the transaction that makes the job, so a schedule's time makes only one.
func (q session) spendTick(tick *Tick, jobID string) error {
	if tick == nil {
		return nil
	}
	return q.tick(*tick, `last_due = $5, last_job_id = $6`, jobID)
}

func (q session) tick(t Tick, set, value string) error {
	return q.execOr(ErrTickTaken, `UPDATE schedules SET due = $1, `+set+` WHERE name = $2 AND due = $3 AND last_job_id = $4`,
		t.Next.UnixMicro(), t.From.Name, t.From.Due.UnixMicro(), t.From.LastJobID, t.At.UnixMicro(), value)
}
