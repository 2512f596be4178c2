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

// tuner runs a plugin on one processor, where a short task spends least on
// waking threads. A long task gets them all, and memory is returned at rest.
type tuner struct{ rest *time.Timer }

func newTuner() *tuner {
	runtime.GOMAXPROCS(1)
	return &tuner{time.AfterFunc(restTime, footprint.Shed)}
}

// beginTask is called as a task begins, and what it returns as the task ends. A nil tuner does nothing.
func (t *tuner) beginTask() (release func()) {
	if t == nil {
		return func() {}
	}
	t.rest.Stop()
	widened := make(chan struct{})
	timer := time.AfterFunc(longTask, func() {
		defer close(widened)
		runtime.SetDefaultGOMAXPROCS()
	})
	return func() {
		if !timer.Stop() {
			<-widened
			runtime.GOMAXPROCS(1)
		}
		t.rest.Reset(restTime)
	}
}
