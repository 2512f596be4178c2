package run

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// PaceCollection puts off collecting garbage until the heap nears a size that suits the run.
//
// A small run would otherwise collect every few megabytes. With very many hosts, open connections are
// most of the heap, and letting that double would cost hundreds of megabytes.
func PaceCollection(hosts int) {
	const many, heapForEach, smallHeap = 4000, 25 << 10, 32 << 20
	switch {
	case os.Getenv("GOGC") != "":
	case hosts > many:
		heapGoal{size: hosts * heapForEach, leastPercent: 20}.aim()
	default:
		heapGoal{size: smallHeap, leastPercent: 100}.aim()
	}
}

// heapGoal lets the heap grow to size, and from there by leastPercent between collections.
type heapGoal struct{ size, leastPercent int }

func (g heapGoal) aim() {
	const mostPercent = 400
	sizes := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(sizes)
	live, stacks := int(sizes[0].Value.Uint64()), int(sizes[1].Value.Uint64())
	debug.SetGCPercent(min(max(100*(g.size-live)/(live+stacks+1), g.leastPercent), mostPercent))
	runtime.AddCleanup(new(*int), heapGoal.aim, g) // That runs after the next collection.
}
