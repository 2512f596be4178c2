// Command drover-agent runs tasks on a host for Drover's controllers.
package main

import (
	"os"

	"github.com/drover-project/drover/agent/daemon"
)

func main() {
	daemon.RunHiddenMode(daemon.DroverAgent)
	os.Exit(daemon.Main(os.Args[1:]))
}
