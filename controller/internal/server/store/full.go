package store

import (
	"context"
	"errors"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
	"google.golang.org/protobuf/types/known/timestamppb"
	"modernc.org/sqlite"
	sqlitecodes "modernc.org/sqlite/lib"
)

// postgresDiskFull is that error's SQLSTATE.
const postgresDiskFull = "53100"

// IsFull says whether a write failed for want of room on the database's disk.
func IsFull(err error) bool {
	if errors.Is(err, syscall.ENOSPC) {
		return true
	}
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() == sqlitecodes.SQLITE_FULL || failure.Code() == sqlitecodes.SQLITE_IOERR_SHMSIZE
	}
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && failure.Code == postgresDiskFull
}

// unwrittenEnd is the end of a job that a full disk has no room for. This store shows it from memory until there is.
type unwrittenEnd struct {
	claim   Claim
	outcome Outcome
	at      *timestamppb.Timestamp
}

func (s *Store) unwrittenEndOf(id string) (unwrittenEnd, bool) {
	stored, _ := s.unwritten.Load(id)
	end, ok := stored.(unwrittenEnd)
	return end, ok
}

func (s *Store) showUnwrittenEnd(job Job) Job {
	if end, ok := s.unwrittenEndOf(job.GetId()); ok && job.GetState() == Running {
		job.State = end.outcome.State
		job.ExitCode = &end.outcome.ExitCode
		job.Cause = end.outcome.Cause
		job.Ended = end.at
		job.Prompt = nil
		job.Events += uint64(len(end.outcome.events()))
	}
	return job
}

// unwrittenEvents gives the events that end a job, if they are only in memory.
func (s *Store) unwrittenEvents(ctx context.Context, id string) ([]Batch, error) {
	end, ok := s.unwrittenEndOf(id)
	if !ok {
		return nil, nil
	}
	job, err := s.read(ctx).job(`id = $1`, id)
	if err != nil || job.Over() {
		return nil, err
	}
	batch, err := NewBatch(job.GetEvents(), end.outcome.events())
	return []Batch{batch}, err
}

// writeUnwrittenEnds fails while the disk is still full.
func (s *Store) writeUnwrittenEnds(ctx context.Context) error {
	for id, stored := range s.unwritten.Range {
		end := stored.(unwrittenEnd)
		if err := s.writeEnd(ctx, end.claim, end.outcome); err != nil && !errors.Is(err, ErrNotHeld) {
			return err
		}
		s.unwritten.Delete(id)
	}
	return nil
}
