// Package footprint keeps a process that mostly waits from holding memory.
package footprint

import (
	"runtime"
	"runtime/debug"
)

// Shed gives back what earlier work left behind: free heap, and the pages of
// the program itself. Call it once a process has come to rest.
func Shed() {
	runtime.GC() // Pooled buffers survive one collection.
	debug.FreeOSMemory()
	unmapProgram()
}
