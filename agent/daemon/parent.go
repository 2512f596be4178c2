package daemon

import (
	"errors"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/sys/worker"
)

// parent is the process that started this worker.
type parent struct {
	link    *worker.Link
	orders  chan worker.Verb // Closed when the parent has gone.
	answers chan worker.Message
	asking  sync.Mutex
}

func newParent(link *worker.Link) *parent {
	p := &parent{link: link, orders: make(chan worker.Verb, 8), answers: make(chan worker.Message, 1)}
	go func() {
		defer close(p.orders)
		defer close(p.answers)
		for m, ok := link.Receive(); ok; m, ok = link.Receive() {
			if m.Verb == worker.OK || m.Verb == worker.Failed {
				p.answers <- m
			} else {
				p.orders <- m.Verb
			}
		}
	}()
	return p
}

func (p *parent) ask(verb worker.Verb, text string) error {
	p.asking.Lock()
	defer p.asking.Unlock()
	p.link.Send(verb, text)
	switch answer, ok := <-p.answers; {
	case !ok:
		return errors.New("the agent is stopping")
	case answer.Verb == worker.Failed:
		return errors.New(answer.Text)
	}
	return nil
}

func (p *parent) Try(confirmWithin time.Duration) error {
	return p.ask(worker.Try, confirmWithin.String())
}

func (p *parent) Confirm() error { return p.ask(worker.Confirm, "") }
