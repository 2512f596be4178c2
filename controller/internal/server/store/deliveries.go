package store

import (
	"context"
	"crypto/rand"
	"time"
)

// Delivery is one message for one notification's webhook. It holds no secret.
type Delivery struct {
	Notification string
	Body         []byte
}

func (q session) deliver(deliveries []Delivery) error {
	var rows [][]any
	for _, one := range deliveries {
		id := "msg_" + rand.Text()
		rows = append(rows, []any{id, one.Notification, one.Body, clock{}})
		q.leave(Deliver, id)
	}
	return q.insert("deliveries (id, notification, body, created)", rows, "DO NOTHING")
}

// Deliveries gives the ids of those that nobody is sending, the oldest first.
func (s *Store) Deliveries(ctx context.Context) ([]string, error) {
	return column[string](s.read(ctx), `SELECT id FROM deliveries WHERE busy_until < {now} ORDER BY created, id`)
}

// TakeDelivery keeps other replicas from a delivery for a while. It returns ErrNotFound if it is done, or taken.
func (s *Store) TakeDelivery(ctx context.Context, id string, while time.Duration) (d Delivery, age time.Duration, err error) {
	var micros int64
	err = s.write(ctx, func(q session) error {
		return q.one([]any{&d.Notification, &d.Body, &micros}, `UPDATE deliveries SET busy_until = {now} + $1
			WHERE id = $2 AND busy_until < {now} RETURNING notification, body, {now} - created`, while.Microseconds(), id)
	})
	return d, time.Duration(micros) * time.Microsecond, err
}

// ReleaseDelivery lets it be tried again.
func (s *Store) ReleaseDelivery(ctx context.Context, id string) error {
	return s.write(ctx, func(q session) error { return q.exec(`UPDATE deliveries SET busy_until = 0 WHERE id = $1`, id) })
}

// EndDelivery forgets one that has arrived, or is given up.
func (s *Store) EndDelivery(ctx context.Context, id string) error {
	return s.write(ctx, func(q session) error { return q.exec(`DELETE FROM deliveries WHERE id = $1`, id) })
}
