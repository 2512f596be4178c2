package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

func rotateCommand(keys *caFlags) *cobra.Command {
	var fleet fleetFlags
	var force bool
	cmd := &cobra.Command{
		Use:   "rotate begin|finish",
		Short: "Replace both CAs, with no host or person shut out on the way",
		Long: `Replace both CAs in two steps. Each may be repeated.

begin   makes new CAs, and has every host trust them beside the old ones.
        Now give each other operator and pipeline new credentials with drover issue.
finish  renews every host and you under the new CAs, then drops the old ones.
        It drops nothing while a host is unreachable, since that host would be lost.`,
		Example: `  drover ca rotate begin
  drover ca rotate finish`,
		ValidArgs: []string{"begin", "finish"},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) error {
			if fleet.limit != "" && args[0] == "finish" && !force {
				return exitWith(exitUsage, errors.New("the hosts outside --limit would be shut out; add --force if they are gone for good"))
			}
			r, err := fleet.whole(cmd.Context())
			if err != nil {
				return err
			}
			defer r.Close()
			authority, err := keys.unlockFor(r)
			if err != nil {
				return err
			}
			if args[0] == "begin" {
				return roundExit(r.BeginRotation(cmd.Context(), authority))
			}
			return roundExit(r.FinishRotation(cmd.Context(), authority, force))
		},
	}
	fleet.add(cmd.Flags())
	cmd.Flags().BoolVar(&force, "force", false, "finish even though some hosts will have to be enrolled again by hand")
	return cmd
}
