package runner

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/controller/internal/run/journal"
	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// jobJournal is the server's end of a job's journal.
type jobJournal struct {
	// id is that of the run's first job.
	id string
	// file has the records on a lone server, where a commit for each task would double a job's time. Replicas share no disk.
	file *journal.File
	// lent is the descriptor of file, by which the job appends to it.
	lent *os.File
	// earlier holds the records of the run's earlier jobs, until they are sent.
	earlier []byte
	// stored is how many bytes are stored, and arriving the parts that follow them.
	stored    int
	arriving  []byte
	discarded bool
}

func (r *run) openJournal(start *controllerv1.Start) (err error) {
	spec, j := start.GetSpec(), &r.journal
	j.id = cmp.Or(spec.GetResume().GetId(), r.claim.GetId())
	switch dir := r.Store.OwnDir(); {
	case spec.GetOrigin() == nil:
	case dir != "":
		err = j.openFile(dir, spec, r.Lease/3)
		if err == nil {
			j.lent, start.JournalLoan, err = j.file.Lend()
		}
	default:
		err = r.persist(func(ctx context.Context) (err error) {
			j.earlier, err = r.Store.JournalRecords(ctx, j.id)
			return err
		})
	}
	if errors.Is(err, journal.ErrNotFound) || errors.Is(err, store.ErrNotFound) {
		return errors.New("the job that it resumes has left no journal; start anew with drover play")
	}
	j.stored = len(j.earlier)
	start.JournalSize = int64(j.stored)
	return err
}

// openFile has patience, since the job of a server that was killed holds the file until it has stopped its tasks.
func (j *jobJournal) openFile(dir string, spec *controllerv1.RunSpec, patience time.Duration) (err error) {
	j.file, err = journal.Open(dir, j.id)
	for start := time.Now(); errors.Is(err, journal.ErrHeld) && time.Since(start) < patience; {
		time.Sleep(retryPause)
		j.file, err = journal.Open(dir, j.id)
	}
	if errors.Is(err, journal.ErrNotFound) && spec.GetResume() == nil {
		j.file, err = journal.Create(dir, j.id, nil)
		return err
	}
	if err != nil {
		return err
	}
	j.earlier = j.file.Records
	j.file.Records = nil
	return j.file.CheckWhole(spec.GetResume())
}

// close lets a resume have the file. It must come before the job's end is stored.
func (j *jobJournal) close() {
	if j.file != nil {
		j.file.Close()
		j.file = nil
	}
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
	j.arriving = append(j.arriving, part.GetData()...)
	switch {
	case part.GetDiscard() && j.file != nil:
		j.file.Discard()
		j.discarded = true
		return nil
	case part.GetDiscard():
		return r.forgetJournal()
	case j.stored+len(j.arriving) > journal.MaxSize:
		return errors.New("its journal is over the limit")
	case part.GetMore():
		return nil
	}
	err := r.persist(func(ctx context.Context) error {
		return r.Store.AppendJournal(ctx, r.claim, j.id, j.stored, j.arriving)
	})
	if err != nil {
		return err
	}
	j.stored += len(j.arriving)
	j.arriving = j.arriving[:0]
	return r.link.Send(&controllerv1.ToJob{Kind: &controllerv1.ToJob_JournalStored{JournalStored: true}})
}

func (r *run) forgetJournal() error {
	return r.persist(func(ctx context.Context) error { return r.Store.DiscardJournal(ctx, r.claim) })
}

// endJournal comes with the job's last event. The end of a job that succeeds forgets its journal in the same commit.
func (r *run) endJournal(exitCode int32) error {
	r.journal.close()
	if r.journal.discarded && exitCode != 0 {
		return r.forgetJournal()
	}
	return nil
}
