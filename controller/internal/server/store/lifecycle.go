package store

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// The exit codes of jobs that never got to give their own.
const (
	ExitCancelled = 99
	ExitLost      = 250
)

// Claim is one server's hold on one job. Only a job that was parked is ever claimed again, and by another Runner.
type Claim struct {
	Job
	Runner string

	sealedSpec []byte // For Park.
}

// Claim starts a queued job, and hands over its spec, of which it keeps no copy.
// It returns ErrNotHeld if the job is queued no longer.
func (s *Store) Claim(ctx context.Context, id, runner string, lease time.Duration) (Claim, *controllerv1.RunSpec, error) {
	claim, spec := Claim{Runner: runner}, &controllerv1.RunSpec{}
	var sealed []byte
	err := s.write(ctx, func(q session) (err error) {
		if err := q.execOr(ErrNotHeld, `UPDATE jobs SET state = $1, runner = $2, started = {now}, lease_until = {now} + $3
			WHERE id = $4 AND state = $5`, int32(Running), runner, lease.Microseconds(), id, int32(Queued)); err != nil {
			return err
		}
		err = q.one([]any{&sealed}, `DELETE FROM commands WHERE job_id = $1 AND born IN (0, `+s.dialect.Writer+`) RETURNING data`, id)
		if errors.Is(err, ErrNotFound) {
			return q.abandon(id, Outcome{State: Cancelled, ExitCode: ExitCancelled,
				Cause: "cancelled because it comes from a backup, and may have run since that was made; check the hosts, then submit it again"})
		} else if err != nil {
			return err
		}
		if claim.Job, err = q.job(`id = $1`, id); err != nil {
			return err
		}
		return q.one([]any{&claim.Proof}, `SELECT proof FROM jobs WHERE id = $1`, id)
	})
	if err != nil {
		return Claim{}, nil, err
	}
	if sealed == nil {
		s.Changes.Publish(EventsTopic(id))
		return Claim{}, nil, ErrNotHeld
	}
	claim.sealedSpec = sealed
	encoded, err := s.unseal(sealed, id)
	if err == nil {
		err = proto.Unmarshal(encoded, spec)
	}
	if err == nil && spec.GetTask() == nil && len(spec.GetPlaybooks()) == 0 { // Earlier releases stored a command line.
		err = errors.New("the job was queued by an earlier release of the server, and has not run; submit it again")
	}
	if err != nil {
		return Claim{}, nil, errors.Join(err, s.Abandon(ctx, claim, Outcome{State: Failed, ExitCode: 1, Cause: err.Error()}))
	}
	return claim, spec, nil
}

// hold locks the job's row for the transaction, if the claim still stands.
func (q session) hold(c Claim) error {
	return q.execOr(ErrNotHeld, `UPDATE jobs SET runner = runner WHERE id = $1 AND runner = $2 AND state = $3`, c.GetId(), c.Runner, int32(Running))
}

// Renew extends a claim's lease.
func (s *Store) Renew(ctx context.Context, c Claim, lease time.Duration) error {
	return s.write(ctx, func(q session) error {
		return q.execOr(ErrNotHeld, `UPDATE jobs SET lease_until = {now} + $1 WHERE id = $2 AND runner = $3 AND state = $4`,
			lease.Microseconds(), c.GetId(), c.Runner, int32(Running))
	})
}

// Outcome is how a job ended.
type Outcome struct {
	State    controllerv1.JobState
	ExitCode int32
	Cause    string
}

func (q session) end(id string, o Outcome) error {
	if err := q.exec(`UPDATE jobs SET state = $1, exit_code = $2, cause = $3, ended = {now}, proof = '', prompt_id = 0, prompt = NULL, answer = NULL
		WHERE id = $4`, int32(o.State), o.ExitCode, text(o.Cause), id); err != nil {
		return err
	}
	if o.State == Succeeded {
		if err := q.exec(`DELETE FROM journals WHERE holder = $1`, id); err != nil {
			return err
		}
	}
	for _, table := range []string{"commands", "attendants", "host_locks"} {
		if err := q.exec(`DELETE FROM `+table+` WHERE job_id = $1`, id); err != nil {
			return err
		}
	}
	return q.noteEnd(id)
}

// events end a job that sent no RunEnded, so that every watcher learns the outcome.
func (o Outcome) events() []*eventsv1.Event {
	now := timestamppb.Now()
	return []*eventsv1.Event{
		{Time: now, Kind: &eventsv1.Event_Notice{Notice: &eventsv1.Notice{Level: eventsv1.Level_LEVEL_ERROR, Text: text(o.Cause)}}},
		{Time: now, Kind: &eventsv1.Event_RunEnded{RunEnded: &eventsv1.RunEnded{ExitCode: o.ExitCode, NoRecap: true}}},
	}
}

func (q session) abandon(id string, o Outcome) error {
	resumeID, err := q.resumeID(id)
	if err != nil {
		return err
	}
	events := o.events()
	if resumeID != "" {
		events[len(events)-1].GetRunEnded().Unfinished = &eventsv1.Unfinished{ResumeId: resumeID}
	}
	if err := q.appendEvents(id, events); err != nil {
		return err
	}
	return q.end(id, o)
}

// Abandon ends a job whose process did not say how it ended. On a full disk it does so in memory, until there is room.
func (s *Store) Abandon(ctx context.Context, c Claim, o Outcome) error {
	err := s.writeEnd(ctx, c, o)
	if !IsFull(err) {
		return err
	}
	s.unwritten.Store(c.GetId(), unwrittenEnd{claim: c, outcome: o, at: timestamppb.Now()})
	s.Changes.Wake(EventsTopic(c.GetId()))
	return nil
}

func (s *Store) writeEnd(ctx context.Context, c Claim, o Outcome) error {
	return s.write(ctx, func(q session) error {
		if err := q.hold(c); err != nil {
			return err
		}
		return q.abandon(c.GetId(), o)
	}, EventsTopic(c.GetId()), LocksTopic)
}

// Cancel ends a queued job, and asks a running one to stop. It leaves a job that is over as it is.
func (s *Store) Cancel(ctx context.Context, id, by string) error {
	return s.write(ctx, func(q session) error {
		var state controllerv1.JobState
		err := q.one([]any{&state}, `UPDATE jobs SET cancelled_by = $1 WHERE id = $2 AND state <= $3 AND cancelled_by = '' RETURNING state`,
			text(by), id, int32(Running))
		if errors.Is(err, ErrNotFound) {
			return nil
		} else if err != nil || state != Queued {
			return err
		}
		return q.abandon(id, Outcome{State: Cancelled, ExitCode: ExitCancelled, Cause: "cancelled by " + by + " before it started"})
	}, ControlTopic(id), EventsTopic(id))
}

// CancelledBy says who asked a job to stop, if anybody.
func (s *Store) CancelledBy(ctx context.Context, id string) (by string, err error) {
	err = s.read(ctx).one([]any{&by}, `SELECT cancelled_by FROM jobs WHERE id = $1`, id)
	return by, err
}

// MarkLost gives up the running jobs whose leases have run out, or with all set every one, and returns their ids.
// Those that were parked are queued again instead.
func (s *Store) MarkLost(ctx context.Context, all bool) (lost []string, err error) {
	if err := s.writeUnwrittenEnds(ctx); err != nil {
		return nil, err
	}
	const overdue = `state = $1 AND (lease_until < {now} OR $2 = 1)`
	ids, err := column[string](s.read(ctx), `SELECT id FROM jobs WHERE `+overdue, int32(Running), flag(all))
	for _, id := range ids {
		isLost := false
		err := s.write(ctx, func(q session) error {
			if err := q.execOr(ErrNotHeld, `UPDATE jobs SET runner = runner WHERE `+overdue+` AND id = $3`, int32(Running), flag(all), id); err != nil {
				return err
			}
			if err := q.requeue(id); !errors.Is(err, ErrNotFound) {
				return err
			}
			isLost = true
			return q.abandon(id, Outcome{State: Lost, ExitCode: ExitLost,
				Cause: "the job is lost: its server stopped while it ran. It won't start again by itself; check the hosts, then submit it again"})
		}, EventsTopic(id), LocksTopic)
		if err == nil && isLost {
			lost = append(lost, id)
		} else if err != nil && !errors.Is(err, ErrNotHeld) {
			return lost, err
		}
	}
	return lost, err
}
