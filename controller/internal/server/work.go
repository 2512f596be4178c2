package server

import (
	"context"
	"math"
	"time"

	"go.uber.org/zap"

	"github.com/drover-project/drover/controller/internal/server/followup"
	"github.com/drover-project/drover/controller/internal/server/notify"
	"github.com/drover-project/drover/controller/internal/server/queue"
	"github.com/drover-project/drover/controller/internal/server/schedules"
	"github.com/drover-project/drover/controller/internal/server/store"
)

// replicaPoll bounds the wait of a job whose notice did not reach the replica with room.
const replicaPoll = 250 * time.Millisecond

// A launch may wait for its repository, and a delivery for its webhook.
const launchesAtOnce, deliveriesAtOnce = 64, 16

func newQueue(options Options) *queue.Queue {
	return &queue.Queue{Patience: time.Duration(options.Lease) / 9, Log: options.Log}
}

func (s *Server) startQueue() {
	taking, stopQueue := context.WithCancel(context.Background())
	jobs, stopJobs := context.WithCancel(context.Background())
	s.stopQueue = stopQueue
	s.stopJobs = stopJobs
	notifications, log := s.options.Notifications, s.options.Log
	scheduler := &schedules.Scheduler{Service: s.Service, Notifications: notifications, Link: s.link, Log: log}
	follower := followup.Follower{Store: s.db.Store, Notifications: notifications, Link: s.link}
	sender := notify.Sender{Store: s.db.Store, Notifications: notifications, Log: log}
	alone := !s.db.Shared()
	workers := map[store.WorkKind]queue.Worker{
		store.RunJob:       s.jobWorker(jobs),
		store.FireSchedule: {Slots: launchesAtOnce, OnDemand: alone, Due: scheduler.Due, Do: scheduler.Fire},
		store.FollowUpJob:  {Slots: 1, OnDemand: alone, Due: s.db.EndedJobs, Do: follower.FollowUp},
		store.Deliver:      {Slots: deliveriesAtOnce, OnDemand: alone, Due: s.db.Deliveries, Do: sender.Deliver},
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
