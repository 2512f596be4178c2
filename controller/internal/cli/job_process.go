package cli

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/controller/internal/hosts/dial"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/job"
)

// serverJobCommand is the process that a server starts for each job.
func serverJobCommand() *cobra.Command {
	return &cobra.Command{
		Use:    job.Command + " SANDBOX",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			var box job.Sandbox
			if err := json.Unmarshal([]byte(args[0]), &box); err != nil {
				return err
			}
			return job.Serve(box, func(agents dial.Transport, dir string, warn func(error)) (remote.Fleet, func()) {
				return openFleet(agents, dir, false, warn)
			})
		},
	}
}
