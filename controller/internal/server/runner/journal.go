package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/controller/internal/run/journal"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// jobJournal is the server's end of a job's journal.
type jobJournal struct {
	// id is that of the run's first job.
	id string
	// earlier holds the records of the run's earlier jobs, until they are sent.
	earlier []byte
	// stored is how many bytes the store has, and arriving the parts that follow them.
	stored   int
	arriving []byte
}

func (r *run) openJournal(start *controllerv1.Start) error {
	spec := start.GetSpec()
	r.journal.id = cmp.Or(spec.GetResume().GetId(), r.claim.GetId())
	if spec.GetOrigin() == nil {
		return nil
	}
	err := r.persist(func(ctx context.Context) (err error) {
		r.journal.earlier, err = r.Store.JournalRecords(ctx, r.journal.id)
		return err
	})
	r.journal.stored = len(r.journal.earlier)
	start.JournalSize = int64(r.journal.stored)
	return err
}

func (r *run) feedJournal() error {
	records := r.journal.earlier
	r.journal.earlier = nil
	for part := range slices.Chunk(records, bundle.PartSize) {
		if err := r.link.Send(&controllerv1.ToJob{Kind: &controllerv1.ToJob_Data{Data: part}}); err != nil {
			return err
		}
	}
	return nil
}

// takeJournalPart stores records once they are whole. The job sends a host nothing that it has not had stored.
func (r *recorder) takeJournalPart(part *controllerv1.JournalPart) error {
	j := &r.journal
	if part.GetDiscard() {
		return r.persist(func(ctx context.Context) error { return r.Store.DiscardJournal(ctx, r.claim) })
	}
	j.arriving = append(j.arriving, part.GetData()...)
	if j.stored+len(j.arriving) > journal.MaxSize {
		return errors.New("its journal is over the limit")
	}
	if part.GetMore() {
		return nil
	}
	if err := r.persist(func(ctx context.Context) error {
		return r.Store.AppendJournal(ctx, r.claim, j.id, j.stored, j.arriving)
	}); err != nil {
		return err
	}
	j.stored += len(j.arriving)
	j.arriving = nil
	return r.link.Send(&controllerv1.ToJob{Kind: &controllerv1.ToJob_JournalStored{JournalStored: true}})
}
