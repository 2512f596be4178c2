package store

import (
	"context"
	"sync"
)

// WorkKind is something that the server's queue has a worker for.
type WorkKind string

// The kinds of work. Their names are those of River's queues.
const (
	RunJob       WorkKind = "default"
	FireSchedule WorkKind = "schedules"
	FollowUpJob  WorkKind = "follow_ups"
	Deliver      WorkKind = "deliveries"
)

// Work is what a transaction has left to be done.
type Work struct {
	Kind WorkKind
	ID   string
}

// leave has the queue told of work once the transaction is committed.
func (q session) leave(kind WorkKind, id string) {
	*q.left = append(*q.left, Work{Kind: kind, ID: id})
}

// enqueueAhead tells a lone server's queue of a job while the commit waits for the disk, and gives what is left to tell.
// The job's Claim waits its turn to write, and finds nothing if the commit fails.
func (s *Store) enqueueAhead(ctx context.Context, left []Work) (rest []Work, wait func()) {
	if s.Shared() || s.Enqueue == nil || len(left) != 1 || left[0].Kind != RunJob {
		return left, func() {}
	}
	var telling sync.WaitGroup
	telling.Go(func() { s.Enqueue(ctx, left) })
	return nil, telling.Wait
}
