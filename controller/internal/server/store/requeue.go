package store

import (
	"context"

	"google.golang.org/protobuf/types/known/timestamppb"

	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// Park stores the job's spec again, for a job that has run nothing and now waits for hosts.
// Until Lock gives it those, the end of its server puts it back in the queue.
func (s *Store) Park(ctx context.Context, c Claim) error {
	return s.write(ctx, func(q session) error {
		if err := q.hold(c); err != nil {
			return err
		}
		return q.exec(`INSERT INTO commands VALUES ($1, $2, `+s.dialect.Transaction+`) ON CONFLICT DO NOTHING`, c.GetId(), c.sealedSpec)
	})
}

// Requeue gives up the claim on a parked job. It returns ErrNotFound if the job is not parked, or is being cancelled.
func (s *Store) Requeue(ctx context.Context, c Claim) error {
	return s.write(ctx, func(q session) error {
		if err := q.hold(c); err != nil {
			return err
		}
		return q.requeue(c.GetId())
	}, EventsTopic(c.GetId()), LocksTopic)
}

func (q session) requeue(id string) error {
	err := q.execOr(ErrNotFound, `UPDATE jobs SET state = $1, runner = '', started = 0, lease_until = 0
		WHERE id = $2 AND cancelled_by = '' AND EXISTS (SELECT 1 FROM commands WHERE job_id = $2)`, int32(Queued), id)
	if err != nil {
		return err
	}
	for _, table := range []string{"host_locks", "host_results"} {
		if err := q.exec(`DELETE FROM `+table+` WHERE job_id = $1`, id); err != nil {
			return err
		}
	}
	notice := &eventsv1.Notice{Level: eventsv1.Level_LEVEL_INFO, Text: "queued again: its server stopped while it waited for hosts"}
	return q.appendEvents(id, []*eventsv1.Event{{Time: timestamppb.Now(), Kind: &eventsv1.Event_Notice{Notice: notice}}})
}
