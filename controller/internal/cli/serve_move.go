package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/controller/internal/server"
	"github.com/drover-project/drover/internal/diag"
)

func moveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "move",
		Short: "Move the server's history from SQLite to PostgreSQL",
		Long: `Copy the jobs, events, files, hosts and tokens in DROVER_HOME to the database that
` + server.DatabaseEnvVar + ` names, in one transaction. Stop the server first. Queued jobs
start when a replica does. The SQLite file is kept, under another name.`,
		Example: "  " + server.DatabaseEnvVar + "=postgres://drover:PASSWORD@db.example.com/drover drover serve move",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options, err := f.options(os.Stderr)
			if err != nil {
				return err
			}
			jobs, aside, err := server.Move(cmd.Context(), options)
			if err == nil {
				fmt.Fprintf(stdout, "Moved %s to PostgreSQL. The SQLite file is kept as %s.\n", diag.Count(jobs, "job"), aside)
			}
			return err
		},
	}
	f.ca.register(cmd.Flags())
	return cmd
}
