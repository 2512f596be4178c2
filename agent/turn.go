package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/sys/safefile"
)

// turn is the right to start tasks, which passes from one life of an agent to
// the next while the first still finishes its own. A controller may send a start
// again only to an agent that has had the turn since before it was first sent.
type turn struct {
	mu    sync.Mutex
	lock  *os.File // Nil once given up.
	since time.Time
}

func openTurn(stateDir string) (*turn, error) {
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return nil, fmt.Errorf("make the state folder: %w", err)
	}
	lock, err := os.OpenFile(filepath.Join(stateDir, "turn.lock"), os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, fmt.Errorf("use the state folder: %w", err)
	}
	return &turn{lock: lock}, nil
}

// take reports whether there is no more to wait for.
func (t *turn) take() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lock != nil && t.since.IsZero() && unix.Flock(int(t.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil {
		t.since = time.Now()
	}
	return t.lock == nil || !t.since.IsZero()
}

// await doesn't wait for ever: an earlier agent that hangs must not lock the host out.
func (t *turn) await() {
	for deadline := time.Now().Add(5 * time.Second); !t.take() && time.Now().Before(deadline); {
		time.Sleep(2 * time.Millisecond)
	}
}

func (t *turn) held() time.Duration {
	t.take()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.since.IsZero() {
		return 0
	}
	return time.Since(t.since)
}

func (t *turn) giveUp() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.lock != nil {
		safefile.Unlock(t.lock)
	}
	t.lock, t.since = nil, time.Time{}
}
