package cli

import (
	"context"
	"fmt"
	"sync"

	"github.com/drover-project/drover/controller/internal/run/emit"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

const peekHint = "...   press Enter to see their last lines"

// peeker gives the last lines of the tasks that are running on hosts.
type peeker func(ctx context.Context, hosts []string) ([]*eventsv1.Tail, error)

// status is what the terminal shows below the output.
func (c *console) status() []string {
	lines := c.Status(statusAfter)
	if len(lines) > 0 && c.peeks.Load() && c.term.Interactive() {
		lines = append(lines, peekHint)
	}
	return lines
}

// peekOnKey lets a key show what the hosts that the status names are printing.
func (c *console) peekOnKey(s session, peek peeker) {
	if !c.showsStatus {
		return
	}
	c.peeks.Store(true)
	var peeking sync.Mutex
	wanted := func() bool { return s.ctx.Err() == nil && c.IsWaiting(statusAfter) }
	c.term.OnKey(wanted, func() {
		if !peeking.TryLock() {
			return
		}
		defer peeking.Unlock()
		awaited := c.Awaited(statusAfter)
		hosts := awaited[:min(len(awaited), emit.MaxPeeked)]
		tails, err := peek(s.ctx, hosts)
		if err != nil {
			s.warn(fmt.Errorf("the last lines can't be shown: %w", err))
			return
		}
		c.term.Print(c.Tails(tails, len(awaited)-len(hosts)))
	})
}
