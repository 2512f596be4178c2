package sdk

import (
	"runtime"
	"time"

	"github.com/drover-project/drover/internal/sys/footprint"
)

const (
	longTask = 25 * time.Millisecond
	restTime = 2 * time.Second
)

// gears runs a plugin on one processor, where a short task spends least on
// waking threads. A long task gets them all, and memory is returned at rest.
type gears struct{ rest *time.Timer }

func newGears() *gears {
	runtime.GOMAXPROCS(1)
	return &gears{time.AfterFunc(restTime, footprint.Shed)}
}

// engage is called as a task begins, and what it returns as the task ends. A nil gears does nothing.
func (g *gears) engage() (release func()) {
	if g == nil {
		return func() {}
	}
	g.rest.Stop()
	shifted := make(chan struct{})
	timer := time.AfterFunc(longTask, func() {
		defer close(shifted)
		runtime.SetDefaultGOMAXPROCS()
	})
	return func() {
		if !timer.Stop() {
			<-shifted
			runtime.GOMAXPROCS(1)
		}
		g.rest.Reset(restTime)
	}
}
