package store

import (
	"context"
	"database/sql"
	"errors"
	"math"

	"google.golang.org/protobuf/proto"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// readBudget is about how many bytes of events one read returns.
const readBudget = 1 << 20

// Batch is a run of events. It stays encoded, so that a watcher costs no decoding.
type Batch struct {
	First, Next uint64 // The offsets of its first event, and of the one after its last.
	Data        []byte // An encoded WatchResponse.
	// Progress is stored by Append along with the events, of which there may then be none.
	Progress Progress
}

// NewBatch numbers events from first on, and encodes them.
func NewBatch(first uint64, events []*eventsv1.Event) (Batch, error) {
	b := Batch{First: first, Next: first}
	for _, e := range events {
		e.Offset = b.Next
		b.Next++
	}
	var err error
	b.Data, err = proto.Marshal(&controllerv1.WatchResponse{Events: events})
	return b, err
}

// Events decodes the batch.
func (b Batch) Events() ([]*eventsv1.Event, error) {
	var decoded controllerv1.WatchResponse
	err := proto.Unmarshal(b.Data, &decoded)
	return decoded.GetEvents(), err
}

// appendEvents adds the server's own events to a job whose process is gone.
func (q session) appendEvents(id string, events []*eventsv1.Event) error {
	var next uint64
	if err := q.one([]any{&next}, `SELECT next_offset FROM jobs WHERE id = $1`, id); err != nil {
		return err
	}
	batch, err := NewBatch(next, events)
	if err != nil {
		return err
	}
	return q.append(id, batch)
}

func (q session) append(id string, b Batch) error {
	if err := q.execOr(ErrNotHeld, `UPDATE jobs SET next_offset = $1 WHERE id = $2 AND next_offset = $3`, int64(b.Next), id, int64(b.First)); err != nil {
		return err
	}
	return q.exec(`INSERT INTO events VALUES ($1, $2, $3, $4)`, id, int64(b.Next), int64(b.First), b.Data)
}

// Append adds a job's next batch, and with an outcome ends the job in the same step.
// After an error it may be called again with the same batch, which is never stored twice.
func (s *Store) Append(ctx context.Context, c Claim, b Batch, outcome *Outcome) error {
	topics := []string{EventsTopic(c.GetId())}
	if outcome != nil {
		topics = append(topics, LocksTopic)
	}
	return s.write(ctx, func(q session) error {
		if err := q.hold(c); err != nil {
			return err
		}
		if err := q.saveProgress(c.GetId(), b.Progress); err != nil || b.First == b.Next {
			return err
		}
		err := q.append(c.GetId(), b)
		if errors.Is(err, ErrNotHeld) {
			return nil // Only the holder appends, so this is a batch whose commit went unheard.
		} else if err != nil || outcome == nil {
			return err
		}
		return q.end(c.GetId(), *outcome)
	}, topics...)
}

// Events gives some of a job's events from an offset on, or none if there are none yet.
func (s *Store) Events(ctx context.Context, id string, offset uint64) ([]Batch, error) {
	var batches []Batch
	size, enough := 0, errors.New("enough")
	err := s.read(ctx).each(func(rows *sql.Rows) error {
		var b Batch
		if err := rows.Scan(&b.First, &b.Next, &b.Data); err != nil {
			return err
		}
		batches = append(batches, b)
		if size += len(b.Data); size >= readBudget {
			return enough
		}
		return nil
	}, `SELECT first_offset, next_offset, data FROM events WHERE job_id = $1 AND next_offset > $2 ORDER BY next_offset LIMIT 32`,
		id, int64(min(offset, math.MaxInt64)))
	if err != nil && !errors.Is(err, enough) {
		return nil, err
	}
	if len(batches) == 0 {
		if batches, err = s.unwrittenEvents(ctx, id); len(batches) == 0 || offset < batches[0].First || offset >= batches[0].Next {
			return nil, err
		}
	}
	if batches[0].First == offset {
		return batches, nil
	}
	events, err := batches[0].Events()
	if err != nil {
		return nil, err
	}
	batches[0], err = NewBatch(offset, events[offset-batches[0].First:])
	return batches, err
}

// EachEvent visits the events that a job has so far. It passes over a damaged batch, which no second try would mend.
func (s *Store) EachEvent(ctx context.Context, id string, visit func(*eventsv1.Event)) error {
	for offset := uint64(0); ; {
		batches, err := s.Events(ctx, id, offset)
		if err != nil || len(batches) == 0 {
			return err
		}
		for _, batch := range batches {
			events, _ := batch.Events()
			for _, e := range events {
				visit(e)
			}
			offset = batch.Next
		}
	}
}
