package run

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// spareMemory paces garbage collection in a run with very many hosts. Open connections are most of
// its heap, and letting that double would cost hundreds of megabytes. Collecting often is slow, though,
// so that is put off until the heap nears the size that the connections will give it anyway.
func spareMemory(hosts int) {
	const many, heapForEach = 4000, 56 << 10
	if hosts > many && os.Getenv("GOGC") == "" {
		aimHeapAt(hosts * heapForEach)
	}
}

func aimHeapAt(size int) {
	const leastPercent, mostPercent = 25, 400
	sizes := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(sizes)
	live, stacks := int(sizes[0].Value.Uint64()), int(sizes[1].Value.Uint64())
	debug.SetGCPercent(min(max(100*(size-live)/(live+stacks+1), leastPercent), mostPercent))
	runtime.AddCleanup(new(*int), aimHeapAt, size) // That runs after the next collection.
}
