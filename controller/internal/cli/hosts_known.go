package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/internal/identity"
)

func addHostCommand() *cobra.Command {
	var location home.Location
	cmd := &cobra.Command{
		Use:     "add NAME [HOST[:PORT]]",
		Short:   "Note a host that was enrolled elsewhere, or a new way to a host",
		Example: "  drover hosts add web1 192.0.2.10\n  drover hosts add db1 10.0.0.5 --via bastion",
		Args:    cobra.RangeArgs(1, 2),
		RunE: func(_ *cobra.Command, args []string) error {
			h, err := home.Open(home.Dir())
			if err != nil {
				return err
			}
			host, _ := h.Host(args[0])
			host.Name = args[0]
			location.Address = strings.Join(args[1:], "")
			host, err = host.At(location)
			if err := errors.Join(err, identity.ValidateName(host.Name)); err != nil {
				return exitWith(exitUsage, err)
			}
			return h.Remember(host)
		},
	}
	addWayFlags(cmd.Flags(), &location)
	return cmd
}

func forgetHostCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "forget NAME...",
		Short:   "Drop hosts from this controller's list, without revoking them",
		Example: "  drover hosts forget web1",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, names []string) error {
			h, err := home.Open(home.Dir())
			if err != nil {
				return err
			}
			for _, name := range names {
				if _, ok := h.Host(name); !ok {
					return fmt.Errorf("%s knows no host %q; nothing was changed", h.Path(), name)
				}
			}
			return h.Forget(names...)
		},
	}
}
