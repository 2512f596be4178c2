package api

import (
	"context"
	"errors"

	"github.com/drover-project/drover/controller/internal/server/store"
)

// queueOnce gives the job that an owner's request key has made, and calls queue only if there is none.
func (s *Service) queueOnce(ctx context.Context, owner, key string, queue func() (store.Job, error)) (store.Job, error) {
	made, err := s.Store.JobByKey(ctx, owner, key)
	if !errors.Is(err, store.ErrNotFound) {
		return made, err
	}
	made, refusal := queue()
	if refusal == nil {
		return made, nil
	}
	// A request with the same key may have just taken what this one needs, such as a plan or a journal.
	made, err = s.Store.JobByKey(ctx, owner, key)
	if errors.Is(err, store.ErrNotFound) {
		return made, refusal
	}
	return made, err
}
