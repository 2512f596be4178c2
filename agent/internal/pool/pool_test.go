package pool

import (
	"context"
	"errors"
	"math/rand/v2"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/drover-project/drover/internal/sys/login"
)

// fakeProcess stands for a plugin's process.
type fakeProcess struct{ exited, inUse atomic.Bool }

func (p *fakeProcess) Exited() bool { return p.exited.Load() }
func (p *fakeProcess) Kill()        { p.exited.Store(true) }

type fakePool struct {
	*Pool
	t        *testing.T
	startErr error

	mu      sync.Mutex
	started []*fakeProcess
}

// withPool runs test on a fake clock, and then checks that Close leaves no process.
func withPool(t *testing.T, test func(t *testing.T, p *fakePool)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		p := &fakePool{Pool: New(zap.NewNop(), false, ""), t: t}
		p.launch = func(key Key) (*Plugin, error) {
			time.Sleep(startTime)
			if p.startErr != nil {
				return nil, p.startErr
			}
			process := &fakeProcess{}
			p.mu.Lock()
			defer p.mu.Unlock()
			p.started = append(p.started, process)
			return &Plugin{pool: p.Pool, key: key, cmd: &exec.Cmd{}, client: process}, nil
		}
		test(t, p)
		p.Close()
		p.wantAlive(0)
	})
}

func (p *fakePool) get(key Key) *Plugin {
	p.t.Helper()
	plugin, err := p.Get(p.t.Context(), key)
	if err != nil {
		p.t.Fatal(err)
	}
	return plugin
}

func (p *fakePool) wantAlive(want int) {
	p.t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	alive := 0
	for _, process := range p.started {
		if !process.Exited() {
			alive++
		}
	}
	if alive != want {
		p.t.Errorf("%d plugins are alive, want %d", alive, want)
	}
}

// userKey is the test's own user for 0, and another for any other number.
func userKey(n int) Key {
	key := Key{As: login.Own()}
	key.As.UID += uint32(n)
	return key
}

func TestOnlyTheSameLoginReusesAPlugin(t *testing.T) {
	changes := map[string]func(*Key){
		"user":   func(k *Key) { k.As.UID++ },
		"groups": func(k *Key) { k.As.Groups = []uint32{7} },
		"umask":  func(k *Key) { k.As.Umask ^= 0o7 },
		"limits": func(k *Key) { k.As = k.As.WithLimit("soft nofile", 99) },
		"file":   func(k *Key) { k.Stamp = "new" },
	}
	withPool(t, func(t *testing.T, p *fakePool) {
		first := p.get(userKey(0))
		p.Put(first)
		for name, change := range changes {
			key := userKey(0)
			change(&key)
			other := p.get(key)
			if other == first {
				t.Errorf("a plugin was reused in spite of another %s", name)
			}
			p.Retire(other)
		}
		if p.get(userKey(0)) != first {
			t.Error("the idle plugin was not reused")
		}
		p.Put(first)
		first.client.Kill()
		next := p.get(userKey(0))
		if next == first {
			t.Error("a dead plugin was reused")
		}
		p.Put(next)
	})
}

func TestIdlePluginsExpire(t *testing.T) {
	withPool(t, func(_ *testing.T, p *fakePool) {
		for _, plugin := range []*Plugin{p.get(userKey(0)), p.get(userKey(0)), p.get(userKey(1))} {
			p.Put(plugin)
		}
		for _, step := range []struct {
			after time.Duration
			alive int
		}{{OtherIdleLife, 3}, {time.Second, 2}, {ownIdleLife, 1}, {time.Hour, 1}} {
			time.Sleep(step.after)
			p.Expire()
			p.wantAlive(step.alive)
		}
	})
}

func TestIdlePluginsAreCappedAndEvicted(t *testing.T) {
	withPool(t, func(_ *testing.T, p *fakePool) {
		for n := 2 * maxIdle; n >= 0; n-- {
			p.Put(p.get(userKey(n)))
		}
		p.wantAlive(maxIdle)
		p.Warm(userKey(1000))
		p.EvictOtherUsers()
		synctest.Wait()
		p.wantAlive(1)
	})
}

func TestAFullPoolMakesTasksWaitUntilTheyGiveUp(t *testing.T) {
	withPool(t, func(t *testing.T, p *fakePool) {
		p.startErr = errors.New("no such file")
		for range MaxBusy + 1 { // A failed start takes no room.
			if _, err := p.Get(t.Context(), userKey(0)); !errors.Is(err, p.startErr) {
				t.Fatalf("got %v", err)
			}
		}
		p.startErr = nil
		var busy []*Plugin
		for range MaxBusy {
			busy = append(busy, p.get(userKey(0)))
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if _, err := p.Get(ctx, userKey(0)); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("past the limit, got %v", err)
		}
		time.AfterFunc(time.Minute, func() { p.Put(busy[0]) })
		if p.get(userKey(0)) != busy[0] {
			t.Error("the task that waited did not get the freed plugin")
		}
		p.Close()
		for _, plugin := range busy {
			p.Put(plugin)
		}
		if _, err := p.Get(t.Context(), userKey(0)); !errors.Is(err, errClosed) {
			t.Errorf("once closed, got %v", err)
		}
	})
}

func TestNoPluginHasTwoTasksWhateverHappens(t *testing.T) {
	for seed := range uint64(5) {
		withPool(t, func(t *testing.T, p *fakePool) {
			var tasks sync.WaitGroup
			for n := range uint64(3 * MaxBusy) {
				tasks.Go(func() { p.randomTask(rand.New(rand.NewPCG(seed, n))) })
			}
			tasks.Wait()
			if busy := p.busy.Load(); busy != 0 {
				t.Errorf("seed %d: %d tasks still count as busy", seed, busy)
			}
		})
	}
}

func (p *fakePool) randomTask(random *rand.Rand) {
	upTo := func(limit time.Duration) time.Duration { return time.Duration(random.Int64N(int64(limit))) }
	time.Sleep(upTo(100 * time.Millisecond))
	key := userKey(random.IntN(3))
	chores := []func(){p.Expire, p.EvictOtherUsers, func() { p.Warm(key) }, func() {}}
	chores[random.IntN(len(chores))]()
	ctx, cancel := context.WithTimeout(context.Background(), upTo(10*time.Second))
	defer cancel()
	plugin, err := p.Get(ctx, key)
	if err != nil {
		if ctx.Err() == nil {
			p.t.Error(err)
		}
		return
	}
	process := plugin.client.(*fakeProcess)
	if process.inUse.Swap(true) || !plugin.key.equal(key) || p.busy.Load() > MaxBusy {
		p.t.Error("a plugin has two tasks, or another user's, or there are too many")
	}
	time.Sleep(upTo(3 * time.Second))
	if process.Exited() {
		p.t.Error("a busy plugin was ended")
	}
	process.inUse.Store(false)
	if random.IntN(10) == 0 {
		p.Retire(plugin)
	} else {
		p.Put(plugin)
	}
}
