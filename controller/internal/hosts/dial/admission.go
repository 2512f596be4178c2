package dial

import (
	"context"
	"time"
)

// worthHurrying is the round trip from which Options.Hurry counts.
const worthHurrying = 8 * time.Millisecond

// admission is an agent's answer to the controller's certificate, on a connection that did not wait for it.
type admission struct {
	place   string
	timeout time.Duration
	decided chan struct{}
	err     error // Set before decided is closed.
}

func (a *admission) decide(err error) {
	if err != nil {
		a.err = handshakeFailure(a.place, a.timeout, err)
	}
	close(a.decided)
}

// Admitted waits for the last step of connecting, if Dial has not. An error is one that Dial would have given.
func (c *Conn) Admitted(ctx context.Context) error {
	a := c.admission
	if a == nil {
		return nil
	}
	select {
	case <-a.decided:
		return a.err
	case <-ctx.Done():
		return ctx.Err()
	}
}
