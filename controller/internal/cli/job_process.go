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
		Use:    job.Command + " [SANDBOX]",
		Hidden: true,
		Args:   cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			box, err := sandboxOf(args)
			if err != nil {
				return err
			}
			return job.Serve(box, func(agents dial.Transport, dir string, warn func(error)) (remote.Fleet, func()) {
				return openFleet(agents, dir, false, warn)
			})
		},
	}
}

// sandboxOf waits for the server's order, unless the process has started itself again.
func sandboxOf(args []string) (box job.Sandbox, err error) {
	if len(args) == 0 {
		return job.AwaitOrder()
	}
	err = json.Unmarshal([]byte(args[0]), &box)
	return box, err
}
