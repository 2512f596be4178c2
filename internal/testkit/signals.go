package testkit

import (
	"os"
	"os/signal"
	"syscall"
)

// Under nohup, or in a shell's background job, HUP or INT is ignored, and children would inherit that.
// Tests send both. A signal that is caught and dropped here is back at its default in every child.
func init() {
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
}
