package sdk

import (
	"runtime"
	"runtime/debug"
	"time"
)

const (
	longTask = 25 * time.Millisecond
	restTime = 3 * time.Second
)

// gears runs a plugin on one processor, where a short task spends least on
// waking threads. A long task gets them all, and its memory is returned afterwards.
type gears struct{ rest *time.Timer }

func newGears() *gears {
	runtime.GOMAXPROCS(1)
	g := &gears{time.AfterFunc(restTime, func() {
		runtime.GC() // Pooled buffers survive one collection.
		debug.FreeOSMemory()
	})}
	g.rest.Stop()
	return g
}

// engage is called as a task begins, and what it returns as the task ends. A nil gears does nothing.
func (g *gears) engage() (release func()) {
	if g == nil {
		return func() {}
	}
	shifted := make(chan struct{})
	timer := time.AfterFunc(longTask, func() {
		defer close(shifted)
		runtime.SetDefaultGOMAXPROCS()
	})
	return func() {
		if !timer.Stop() {
			<-shifted
			runtime.GOMAXPROCS(1)
			g.rest.Reset(restTime)
		}
	}
}
