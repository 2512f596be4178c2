package login

import (
	"os"

	"golang.org/x/sys/unix"
)

// OwnBinary names the running program.
func OwnBinary() string {
	path, _ := os.Executable() // An empty path fails the start.
	return path
}

// resources has only what a task on the controller can ask for.
var resources = map[string]int{"nofile": unix.RLIMIT_NOFILE}
