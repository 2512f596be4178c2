package api

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// Watch hands send a job's events from an offset on, and returns nil after the last.
// It reads the store at send's own pace, so a slow watcher slows nobody else.
func (s *Service) Watch(ctx context.Context, c *access.Caller, req *controllerv1.WatchRequest, send func(store.Batch) error) error {
	id, offset := req.GetJobId(), req.GetOffset()
	changes := s.Store.Changes.Subscribe(store.EventsTopic(id))
	defer changes.Close()
	job, err := s.job(ctx, c, id, access.View)
	if err != nil {
		return err
	}
	if req.GetInteractive() && !job.Over() && c.MayOnJob(job, access.Answer) {
		defer s.attend(ctx, id)()
	}
	for {
		for offset < job.GetEvents() {
			batches, err := s.Store.Events(ctx, id, offset)
			if err != nil {
				return err
			}
			c = c.Current()
			if !c.MayOnJob(job, access.View) {
				return noSuchJob(id)
			}
			view, err := s.viewOf(ctx, c, job)
			if err != nil {
				return err
			}
			for _, batch := range batches {
				if batch, err = view.trimBatch(batch); err != nil {
					return err
				}
				if err := send(batch); err != nil {
					return err
				}
				offset = batch.Next
			}
			if len(batches) == 0 { // Pruned meanwhile, which the next look at the job tells.
				break
			}
		}
		if job.Over() && offset >= job.GetEvents() {
			return nil
		}
		if err := changes.Wait(ctx); err != nil {
			return err
		}
		if job, err = s.job(ctx, c, id, access.View); err != nil {
			return err
		}
	}
}

// attend makes the job's prompts wait for this watcher, until it leaves.
func (s *Service) attend(ctx context.Context, id string) (leave func()) {
	watcher, left := rand.Text(), make(chan struct{})
	ctx, stop := context.WithCancel(ctx)
	go func() {
		defer close(left)
		for ctx.Err() == nil {
			_ = s.Store.Attend(ctx, id, watcher) // There are two more tries before it lapses.
			select {
			case <-time.After(store.Attendance / 3):
			case <-ctx.Done():
			}
		}
	}()
	return func() {
		stop()
		<-left
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		_ = s.Store.Leave(ctx, id, watcher) // It lapses by itself too.
	}
}
