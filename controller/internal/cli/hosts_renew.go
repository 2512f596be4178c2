package cli

import (
	"time"

	"github.com/spf13/cobra"
)

func renewCommand() *cobra.Command {
	var (
		fleet   fleetFlags
		keys    caFlags
		life    lifeFlag
		onlyDue bool
	)
	cmd := &cobra.Command{
		Use:   "renew [PATTERN]",
		Short: "Give agents new keys and certificates, with no restart",
		Long: `Have each agent make a new key, and certify it. Nothing restarts, and running tasks
go on. An agent whose certificate has expired is renewed like any other.

Agents are also sent any CAs and revocations that they have missed, and your own
certificate is renewed once half of its life has passed.`,
		Example: `  drover hosts renew
  drover hosts renew --due    # from a daily timer`,
		RunE: func(cmd *cobra.Command, patterns []string) error {
			r, err := fleet.matching(cmd.Context(), patterns)
			if err != nil {
				return err
			}
			defer r.Close()
			r.DropAliases()
			authority, err := keys.unlockFor(r)
			if err != nil {
				return err
			}
			return roundExit(r.Renew(cmd.Context(), authority, time.Duration(life), onlyDue))
		},
	}
	flags := cmd.Flags()
	fleet.add(flags)
	keys.register(flags)
	flags.Var(&life, "valid", "how long the new certificates last (default 365d)")
	flags.BoolVar(&onlyDue, "due", false, "renew only the certificates that are past half their life")
	return cmd
}
