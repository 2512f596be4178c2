// Package pool keeps plugin processes warm, each running as one user.
//
// An idle plugin has no descendants: one whose task leaves any is retired. So
// all that descends from a busy plugin belongs to its task.
package pool

import (
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/drover-project/drover/internal/sys/login"
)

const (
	// MaxBusy is how many tasks run at once. Further ones wait their turn.
	MaxBusy = 256
	maxIdle = 32
	// startTime is about how long a plugin takes to start.
	startTime   = 5 * time.Millisecond
	ownIdleLife = 30 * time.Second
	// OtherIdleLife is short, since userdel refuses while a user's plugin lives.
	OtherIdleLife = 3 * time.Second
)

var errClosed = errors.New("the agent is stopping")

// Key says which processes can run a task.
type Key struct {
	// Path is a third-party plugin; empty means the agent's own binary.
	Path string
	// Stamp changes when the file at Path does.
	Stamp string
	// As is the user, umask and limits that the plugin runs with.
	As login.Process
}

func (k Key) equal(other Key) bool {
	return k.Path == other.Path && k.Stamp == other.Stamp && k.As.Equal(other.As)
}

func (k Key) isOtherUser() bool { return int(k.As.UID) != os.Geteuid() }

// Pool is a set of plugin processes.
type Pool struct {
	log        *zap.Logger
	cacheDir   string
	userCaches string
	cgroups    func() string
	launch     func(Key) (*Plugin, error)
	room       *semaphore.Weighted // For tasks.
	busy       atomic.Int32        // How much of room is taken.
	starting   *semaphore.Weighted
	freed      chan struct{} // Wakes one who waits in awaitIdle.
	leaving    sync.WaitGroup

	mu      sync.Mutex
	idle    []*Plugin // The longest idle first.
	pids    map[int]bool
	warming chan struct{}
	closed  bool
}

// New makes an empty pool. With cgroups, each plugin gets its own where the system allows.
// Plugins of the agent's own user get cacheDir, if there is one.
func New(log *zap.Logger, cgroups bool, cacheDir string) *Pool {
	p := &Pool{
		log: log, cacheDir: cacheDir, pids: map[int]bool{}, cgroups: func() string { return "" },
		room: semaphore.NewWeighted(MaxBusy), starting: semaphore.NewWeighted(int64(runtime.NumCPU())), freed: make(chan struct{}, 1),
	}
	p.launch = p.startProcess
	if cgroups {
		p.cgroups = sync.OnceValue(cgroupHome)
	}
	return p
}

// CacheByUser gives the plugins of each user a cache folder whose path starts with prefix. Call it first.
func (p *Pool) CacheByUser(prefix string) { p.userCaches = prefix }

// Warm starts a plugin in the background, unless one is ready for key.
func (p *Pool) Warm(key Key) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || p.warming != nil || slices.ContainsFunc(p.idle, func(idle *Plugin) bool { return idle.key.equal(key) }) {
		return
	}
	warming := make(chan struct{})
	p.warming = warming
	p.leaving.Go(func() {
		if plugin, err := p.start(key); err == nil {
			p.keep(plugin)
		} else {
			p.log.Warn("can't start a plugin", zap.Error(err))
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.warming = nil
		close(warming)
	})
}

func (p *Pool) awaitWarming(ctx context.Context) {
	p.mu.Lock()
	warming := p.warming
	p.mu.Unlock()
	if warming != nil {
		select {
		case <-warming:
		case <-ctx.Done():
		}
	}
}

// Get returns a plugin for one task. Hand it back with Put or Retire.
func (p *Pool) Get(ctx context.Context, key Key) (*Plugin, error) {
	if err := p.room.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	p.busy.Add(1)
	plugin, err := p.find(ctx, key)
	if err != nil {
		p.makeRoom()
	}
	return plugin, err
}

func (p *Pool) makeRoom() {
	p.busy.Add(-1)
	p.room.Release(1)
}

func (p *Pool) find(ctx context.Context, key Key) (*Plugin, error) {
	p.awaitWarming(ctx)
	if plugin := p.takeIdle(key); plugin != nil {
		return plugin, nil
	}
	if key.Path == "" {
		// In a burst of short tasks, a plugin comes free sooner than a crowd of them could start.
		if err := p.starting.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer p.starting.Release(1)
		if plugin := p.awaitIdle(key); plugin != nil {
			return plugin, nil
		}
	}
	return p.start(key)
}

func (p *Pool) start(key Key) (*Plugin, error) {
	p.mu.Lock()
	closed := p.closed
	p.mu.Unlock()
	if closed {
		return nil, errClosed
	}
	return p.launch(key)
}

// awaitIdle is takeIdle, but waits a little while other tasks keep handing plugins back.
func (p *Pool) awaitIdle(key Key) *Plugin {
	for began := time.Now(); ; {
		if plugin := p.takeIdle(key); plugin != nil || p.busy.Load() == 1 || time.Since(began) > 20*startTime {
			return plugin
		}
		select {
		case <-p.freed:
		case <-time.After(startTime):
			if len(p.freed) == 0 {
				return p.takeIdle(key)
			}
		}
	}
}

func (p *Pool) takeIdle(key Key) *Plugin {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, plugin := range slices.Backward(p.idle) {
		if plugin.key.equal(key) && !plugin.client.Exited() {
			p.idle = slices.Delete(p.idle, i, i+1)
			return plugin
		}
	}
	return nil
}

// Put keeps a plugin for a later task.
func (p *Pool) Put(plugin *Plugin) {
	plugin.Used = true
	p.keep(plugin)
	p.makeRoom()
	select {
	case p.freed <- struct{}{}:
	default:
	}
}

// Retire ends a plugin, and leaves alive whatever its task started.
func (p *Pool) Retire(plugin *Plugin) {
	plugin.close()
	p.makeRoom()
}

func (p *Pool) keep(plugin *Plugin) {
	plugin.idleSince = time.Now()
	p.mu.Lock()
	p.idle = append(p.idle, plugin)
	surplus := len(p.idle) - maxIdle
	if p.closed {
		surplus = len(p.idle)
	}
	p.mu.Unlock()
	if surplus > 0 {
		p.evict(func(i int, _ *Plugin) bool { return i < surplus })
	}
}

// evict ends idle plugins, and returns when they are gone.
func (p *Pool) evict(unwanted func(i int, plugin *Plugin) bool) {
	var gone sync.WaitGroup
	p.mu.Lock()
	var kept []*Plugin
	for i, plugin := range p.idle {
		if unwanted(i, plugin) {
			gone.Go(plugin.close)
		} else {
			kept = append(kept, plugin)
		}
	}
	p.idle = kept
	p.mu.Unlock()
	gone.Wait()
}

// EvictOtherUsers ends the idle plugins that would keep a task from changing or deleting their user.
func (p *Pool) EvictOtherUsers() {
	p.awaitWarming(context.Background())
	p.evict(func(_ int, plugin *Plugin) bool { return plugin.key.isOtherUser() })
}

// Expire ends the plugins that have been idle for long, but for the latest built-in one of the agent's own user.
func (p *Pool) Expire() {
	var spare *Plugin
	p.mu.Lock()
	for _, plugin := range p.idle {
		if plugin.key.Path == "" && !plugin.key.isOtherUser() {
			spare = plugin
		}
	}
	p.mu.Unlock()
	p.evict(func(_ int, plugin *Plugin) bool {
		life := ownIdleLife
		if plugin.key.isOtherUser() {
			life = OtherIdleLife
		}
		return plugin.client.Exited() || plugin != spare && time.Since(plugin.idleSince) > life
	})
}

// Owns reports whether pid is a plugin, whose exit status the pool waits for.
func (p *Pool) Owns(pid int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pids[pid]
}

// Close ends the idle plugins, and any that are handed back later.
func (p *Pool) Close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.leaving.Wait()
	p.evict(func(int, *Plugin) bool { return true })
}
