package server

import (
	"context"
	"math"
	"time"

	"go.uber.org/zap"

	"github.com/drover-project/drover/controller/internal/server/queue"
	"github.com/drover-project/drover/controller/internal/server/store"
)

// replicaPoll bounds the wait of a job whose notice did not reach the replica with room.
const replicaPoll = 250 * time.Millisecond

func newQueue(options Options) *queue.Queue {
	return &queue.Queue{Patience: time.Duration(options.Lease) / 9, Log: options.Log}
}

func (s *Server) startQueue() {
	taking, stopQueue := context.WithCancel(context.Background())
	jobs, stopJobs := context.WithCancel(context.Background())
	s.stopQueue = stopQueue
	s.stopJobs = stopJobs
	workers := map[store.WorkKind]queue.Worker{
		store.RunJob: s.jobWorker(jobs),
	}
	s.jobs.Go(func() { s.db.queue.Run(taking, workers) })
}

// jobWorker's jobs go on when the queue stops, until ctx ends.
func (s *Server) jobWorker(ctx context.Context) queue.Worker {
	worker := queue.Worker{
		Slots: s.options.MaxJobs,
		Due:   func(ctx context.Context) ([]string, error) { return s.db.QueuedJobs(ctx, math.MaxInt32) },
		Do: func(_ context.Context, id string) error {
			if err := s.runner.Run(ctx, id); err != nil {
				s.options.Log.Error("a job could not be started", zap.String("job", id), zap.Error(err))
			}
			return nil
		},
	}
	if s.db.Shared() {
		worker.Poll = replicaPoll
	}
	return worker
}
