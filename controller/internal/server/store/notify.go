package store

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

// backlog is how many topics may wait to be sent. One that is dropped costs its waiters a pollInterval.
const backlog = 1024

// relay carries a hub's topics between replicas, by LISTEN and NOTIFY.
type relay struct {
	pool   *pgxpool.Pool
	hub    *Hub
	name   string // It leads each notice, so that the sender can skip its own.
	topics chan string
}

func relayChanges(pool *pgxpool.Pool, hub *Hub) (stop func()) {
	r := relay{pool: pool, hub: hub, name: rand.Text()[:10], topics: make(chan string, backlog)}
	hub.Forward = func(topic string) {
		select {
		case r.topics <- topic:
		default:
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { r.send(ctx) })
	running.Go(func() {
		for ctx.Err() == nil {
			r.listen(ctx)
			select {
			case <-ctx.Done():
			case <-time.After(pollInterval):
			}
		}
	})
	return func() { cancel(); running.Wait() }
}

func (r relay) send(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case topic := <-r.topics:
			topics := []string{topic}
			for range len(r.topics) {
				topics = append(topics, <-r.topics)
			}
			// PostgreSQL folds the equal notices of one transaction.
			_, _ = r.pool.Exec(ctx, `SELECT pg_notify('drover', $1 || ' ' || topic) FROM unnest($2::text[]) AS topic`, r.name, topics)
		}
	}
}

// listen returns when its connection fails. Waiters poll meanwhile, and they report the database's errors.
func (r relay) listen(ctx context.Context) {
	conn, err := ownConnection(ctx, r.pool)
	if err != nil {
		return
	}
	defer func() { _ = conn.Close(ctx) }()
	if _, err := conn.Exec(ctx, `LISTEN drover`); err != nil {
		return
	}
	for {
		notice, err := conn.WaitForNotification(ctx)
		if err != nil {
			return
		}
		if sender, topic, _ := strings.Cut(notice.Payload, " "); sender != r.name {
			r.hub.Wake(topic)
		}
	}
}
