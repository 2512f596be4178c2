package fleet

import (
	"bytes"
	"container/list"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/dial"
	"github.com/drover-project/drover/internal/identity"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

var errClosed = errors.New("the run has ended")

// conn is one connection, and so one life of one agent. It never reconnects.
type conn struct {
	dial.Route
	// These are set before ready is closed.
	ready     chan struct{}
	err       error
	abandoned bool // The caller that was dialling gave up, which says nothing of the host.
	link      *dial.Conn
	client    agentv1.AgentServiceClient
	warnings  []string
	probing   sync.Once
	closing   sync.Once
	freeing   sync.Once // Of its slot.
	lenders   sync.Map  // Of *lender, by the SSH agent's socket.

	// The fleet's lock guards these.
	users    int
	idle     *list.Element
	retired  bool
	agent    string
	epoch    []byte
	finished [][]byte // Tasks that the agent may forget, once told.
	// roundTrip is the shortest exchange so far, starting with the handshake.
	roundTrip time.Duration
}

func (f *Fleet) dial(ctx context.Context, c *conn, hurry bool) error {
	if err := f.takeSlot(ctx); err != nil {
		return err
	}
	link, err := c.Dial(ctx, dial.Options{Hurry: hurry, OnCut: func() { go f.retire(c) }})
	if err != nil {
		f.freeSlot()
		return err
	}
	c.link = link
	c.client = agentv1.NewAgentServiceClient(link)
	if link.Peer == nil {
		return nil
	}
	for _, holder := range []*identity.Peer{link.Self, link.Peer} {
		if warning := holder.ExpiryWarning(time.Now()); warning != "" {
			c.warnings = append(c.warnings, warning)
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	c.agent = link.Peer.Name
	c.roundTrip = link.Handshake
	return nil
}

// learnEpoch records which life of its agent c reaches. It returns a warning
// if another open connection reaches a different agent of the same name.
func (f *Fleet) learnEpoch(c *conn, epoch []byte) (warning string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	c.epoch = epoch
	if c.agent == "" {
		return ""
	}
	if other := f.byAgent[c.agent]; other != nil && other.Place != c.Place && !bytes.Equal(other.epoch, epoch) {
		return fmt.Sprintf("two agents, at %s and %s, both have the identity %q; if one machine is a clone, enrol it under a name of its own",
			other.Place, c.Place, c.agent)
	}
	if !c.retired {
		f.byAgent[c.agent] = c
	}
	return ""
}
