package fleet

import (
	"context"
	"time"

	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

const (
	// probes is how many empty exchanges it takes to tell a slow link from a busy machine, on which some are quick.
	probes     = 8
	probeLimit = 5 * time.Second
)

func (f *Fleet) roundTrip(c *conn) time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	return c.roundTrip
}

func (f *Fleet) noteExchange(c *conn, took time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	c.roundTrip = min(c.roundTrip, took)
}

// isSlow reports whether no exchange on c has been quicker than limit. The first time, it waits that long for one.
func (f *Fleet) isSlow(c *conn, limit time.Duration) bool {
	c.probing.Do(func() {
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			f.probe(c, limit)
		}()
		select {
		case <-ended:
		case <-time.After(limit):
		}
	})
	return f.roundTrip(c) >= limit
}

func (f *Fleet) probe(c *conn, limit time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), probeLimit)
	defer cancel()
	for i := 0; i < probes && f.roundTrip(c) >= limit; i++ {
		began := time.Now()
		if _, err := c.client.Hello(ctx, &agentv1.HelloRequest{}); err != nil {
			return
		}
		f.noteExchange(c, time.Since(began))
	}
}
