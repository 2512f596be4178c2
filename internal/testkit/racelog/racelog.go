// Package racelog makes every process of a binary built with -race stop at its
// first race, and write the report to a file.
package racelog

import (
	"os"
	"syscall"
)

// path starts the name of each report. `make build-race` sets it.
var path = "stderr"

// The detector reads its options only from the environment that a process starts with.
// Plugins and jobs start with a clean one, so such a process starts itself again.
func init() {
	if os.Getenv("GORACE") != "" {
		return
	}
	options := "GORACE=halt_on_error=1 atexit_sleep_ms=0 log_path=" + path
	panic(syscall.Exec("/proc/self/exe", os.Args, append(os.Environ(), options)))
}
