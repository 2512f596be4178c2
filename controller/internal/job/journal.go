package job

import (
	"cmp"
	"io"
	"os"
	"slices"
	"syscall"

	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/controller/internal/run/journal"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// lentJournal is a journal.Store in a lone server's file. A word with the server before each task would cost more than many tasks.
type lentJournal struct {
	*journal.File
	server serverJournal
}

func (l lentJournal) Discard() {
	l.Empty()
	l.server.Discard()
}

// serverJournal is a journal.Store in the database of replicas.
type serverJournal struct {
	link *Link
	// stored gets the server's word for each Append. It is closed once the job has been cancelled for the loss of its server.
	stored chan struct{}
}

// openJournal reads the earlier jobs' records from content, if there are any.
func (j *Job) openJournal(content io.Reader) error {
	spec := j.GetSpec()
	if spec.GetOrigin() == nil {
		return nil
	}
	id := cmp.Or(spec.GetResume().GetId(), os.Getenv(IDVariable))
	store, err := j.journalStore(id)
	if err != nil {
		return err
	}
	if spec.GetResume() == nil && j.GetJournalSize() == 0 {
		j.journal = journal.New(id, store, nil)
		return nil
	}
	records := make([]byte, j.GetJournalSize())
	_, err = io.ReadFull(content, records)
	if err == nil {
		j.journal, err = journal.Resume(id, store, records, spec.GetResume())
	}
	return err
}

func (j *Job) journalStore(id string) (journal.Store, error) {
	server := serverJournal{link: j.link, stored: j.journalStored}
	if j.GetJournalLoan() == nil {
		return server, nil
	}
	syscall.CloseOnExec(journalDescriptor)
	file, err := journal.Borrow(id, os.NewFile(journalDescriptor, "journal"), j.GetJournalLoan())
	return lentJournal{File: file, server: server}, err
}

func (s serverJournal) send(part *controllerv1.JournalPart) error {
	return s.link.Send(&controllerv1.FromJob{Kind: &controllerv1.FromJob_Journal{Journal: part}})
}

// Append waits for the server's word even if it can't send, so that no task goes out before the job knows that it is lost.
func (s serverJournal) Append(records []byte) error {
	left := len(records)
	for part := range slices.Chunk(records, bundle.PartSize) {
		left -= len(part)
		_ = s.send(&controllerv1.JournalPart{Data: slices.Clone(part), More: left > 0})
	}
	if _, alive := <-s.stored; !alive {
		return errLeaseOver
	}
	return nil
}

// Costly implements journal.CostlyStore.
func (serverJournal) Costly() {}

func (s serverJournal) Discard() {
	_ = s.send(&controllerv1.JournalPart{Discard: true}) // With no server, the job sends hosts no more, so its journal stays true.
}
