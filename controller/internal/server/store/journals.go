package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"google.golang.org/protobuf/proto"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// journalLife is how long after its last job's end a run can be resumed.
const journalLife = 7 * 24 * time.Hour

// ErrNotResumable says that a run has no journal of that owner's, or that a job of it is queued or running.
var ErrNotResumable = errors.New("the job can't be resumed")

// Journal is an unfinished run.
type Journal struct {
	// ID is that of the run's first job, and Holder that of its latest.
	ID, Holder string
	Origin     *controllerv1.Origin
}

// takeJournal gives a new job the journal that it resumes, or one of its own. Of two that resume one run, only the first gets it.
func (s *Store) takeJournal(q session, id, owner string, spec *controllerv1.RunSpec) error {
	if spec.GetResume() != nil {
		const holder = `(SELECT holder FROM journals WHERE id = $1)`
		var last string
		err := q.one([]any{&last}, `SELECT id FROM jobs WHERE id = `+holder+` AND owner = $2 AND ended > {now} - $3`,
			text(spec.GetResume().GetId()), text(owner), journalLife.Microseconds())
		if errors.Is(err, ErrNotFound) {
			return ErrNotResumable
		} else if err != nil {
			return err
		}
		return q.execOr(ErrNotResumable, `UPDATE journals SET holder = $1 WHERE holder = $2`, id, last)
	}
	if spec.GetOrigin() == nil {
		return nil
	}
	origin, err := proto.Marshal(spec.GetOrigin())
	if err != nil {
		return err
	}
	return q.exec(`INSERT INTO journals VALUES ($1, $2, $3)`, id, id, s.seal(origin, "origin/"+id))
}

// Journals lists an owner's latest unfinished runs, the newest first. With an id, it lists that job's.
func (s *Store) Journals(ctx context.Context, owner, id string) (journals []Journal, err error) {
	err = s.read(ctx).each(func(rows *sql.Rows) error {
		j := Journal{Origin: &controllerv1.Origin{}}
		var origin []byte
		if err := rows.Scan(&j.ID, &j.Holder, &origin); err != nil {
			return err
		}
		origin, err := s.unseal(origin, "origin/"+j.ID)
		if err != nil {
			return err
		}
		journals = append(journals, j)
		return proto.Unmarshal(origin, j.Origin)
	}, `SELECT journals.id, holder, origin FROM journals JOIN jobs ON jobs.id = holder
		WHERE owner = $1 AND $2 IN ('', journals.id, holder) AND (ended = 0 OR ended > {now} - $3)
		ORDER BY created DESC LIMIT 1000`, text(owner), text(id), journalLife.Microseconds())
	return journals, err
}

func journalPlace(id string, start int) string { return fmt.Sprint("journal/", id, "/", start) }

// JournalRecords gives all that a journal holds, or ErrNotFound.
func (s *Store) JournalRecords(ctx context.Context, id string) (records []byte, err error) {
	err = s.read(ctx).one([]any{&id}, `SELECT id FROM journals WHERE id = $1`, text(id))
	if err != nil {
		return nil, err
	}
	err = s.read(ctx).each(func(rows *sql.Rows) error {
		var sealed sql.RawBytes
		if err := rows.Scan(&sealed); err != nil {
			return err
		}
		part, err := s.unseal(sealed, journalPlace(id, len(records)))
		records = append(records, part...)
		return err
	}, `SELECT data FROM journal_parts WHERE journal_id = $1 ORDER BY start`, text(id))
	return records, err
}

// AppendJournal adds records to the journal that a job holds, which has start bytes of them so far. It is for PostgreSQL.
// Tasks wait for it, so it is one statement, and it does not lock the job's row, as the commits of its events do.
// The lock on the journal's row puts it before a resume's taking over, or makes it fail.
func (s *Store) AppendJournal(ctx context.Context, c Claim, id string, start int, records []byte) error {
	return s.read(ctx).execOr(ErrNotHeld, `INSERT INTO journal_parts
		SELECT journals.id, $2, $3 FROM journals JOIN jobs ON jobs.id = holder
		WHERE journals.id = $1 AND holder = $4 AND runner = $5 AND state = $6 FOR SHARE OF journals
		ON CONFLICT (journal_id, start) DO UPDATE SET data = excluded.data`,
		id, start, s.seal(records, journalPlace(id, start)), c.GetId(), c.Runner, int32(Running))
}

// DiscardJournal removes the journal that a job holds.
func (s *Store) DiscardJournal(ctx context.Context, c Claim) error {
	return s.write(ctx, func(q session) error { return q.exec(`DELETE FROM journals WHERE holder = $1`, c.GetId()) })
}

// OwnDir is a lone server's folder, in which its jobs' records are kept as files. It is empty for replicas.
func (s *Store) OwnDir() string {
	if s.fetchedDir == "" || s.peers != nil {
		return ""
	}
	return filepath.Dir(s.fetchedDir)
}

// resumeID is what resumes a job that has started, and has a journal. It is empty for any other.
func (q session) resumeID(holder string) (id string, err error) {
	err = q.one([]any{&id}, `SELECT journals.id FROM journals JOIN jobs ON jobs.id = holder WHERE holder = $1 AND started > 0`, holder)
	if errors.Is(err, ErrNotFound) {
		return "", nil
	}
	return id, err
}

func (q session) expireJournals() error {
	return q.exec(`DELETE FROM journals WHERE EXISTS (SELECT 1 FROM jobs WHERE jobs.id = holder AND ended > 0 AND ended < {now} - $1)`,
		journalLife.Microseconds())
}
