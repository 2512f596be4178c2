package jinja

import (
	"runtime"
	"runtime/metrics"
)

const (
	// maxHeld is the most memory that one template may hold at a time.
	maxHeld = 256 << 20
	// watchEvery is how much a template makes between two looks at the heap.
	watchEvery = 32 << 20
)

// memoryWatch stops a runaway template early. What a template has made says little, since a
// sound one drops most of it again. So the heap must have grown by as much while it ran.
type memoryWatch struct {
	started bool
	base    int // The heap when the template had made its first watchEvery bytes.
	looked  int // What it had made at the last look.
}

// exceeded takes an estimate of all the bytes that the template has made.
func (w *memoryWatch) exceeded(made int) bool {
	if made-w.looked < watchEvery {
		return false
	}
	w.looked = made
	if !w.started {
		w.started = true
		w.base = heapSize()
	}
	if made < maxHeld || heapSize()-w.base < maxHeld {
		return false
	}
	runtime.GC() // Garbage does not count.
	return heapSize()-w.base >= maxHeld
}

func heapSize() int {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64())
}
