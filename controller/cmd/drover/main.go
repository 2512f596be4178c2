// Command drover runs Ansible playbooks through agents, with no SSH.
package main

import (
	"os"

	"github.com/drover-project/drover/agent"
	"github.com/drover-project/drover/agent/daemon"
	"github.com/drover-project/drover/controller/internal/cli"
)

func main() {
	daemon.RunHiddenMode(daemon.Drover)
	agent.ServeHelperIfAsked()
	os.Exit(cli.Main(os.Args[1:]))
}
