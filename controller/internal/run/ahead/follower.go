package ahead

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
)

// follower is a call that is out before its turn.
type follower struct {
	call    *remote.Call // As the run is expected to make it.
	task    any          // Nil for a look.
	undo    func()       // Likewise.
	watcher *heldWatcher

	// These are set before done is closed.
	done  chan struct{}
	reply *remote.Reply
	err   error
	ended time.Time
}

func (f *follower) notRun() bool { return errors.Is(f.err, remote.ErrNotRun) }

// heldWatcher holds a call up at the first thing that it has to tell, until its turn has come.
type heldWatcher struct {
	once   sync.Once
	handed chan struct{}
	to     remote.Watcher // Set before handed is closed, and nil if nobody listens.
	// missed says that nobody heard something that a user would have seen.
	missed atomic.Bool
}

func (w *heldWatcher) handTo(to remote.Watcher) {
	w.once.Do(func() {
		w.to = to
		close(w.handed)
	})
}

func (w *heldWatcher) tell(news func(remote.Watcher)) {
	<-w.handed
	if w.to == nil {
		w.missed.Store(true)
		return
	}
	news(w.to)
}

func (w *heldWatcher) Output(stderr bool, data []byte) {
	w.tell(func(to remote.Watcher) { to.Output(stderr, data) })
}

func (w *heldWatcher) Progress(label string, done, total int64) {
	w.tell(func(to remote.Watcher) { to.Progress(label, done, total) })
}

func (w *heldWatcher) Retry(attempt int, wait time.Duration, cause *remote.Error) {
	w.tell(func(to remote.Watcher) { to.Retry(attempt, wait, cause) })
}

func (w *heldWatcher) Warn(text string) {
	w.tell(func(to remote.Watcher) { to.Warn(text) })
}
