package cli

import (
	"github.com/spf13/pflag"

	"github.com/drover-project/drover/controller/internal/trust/home"
)

const viaUsage = "the enrolled `HOST` whose agent relays to it"

// addWayFlags adds the flags for a host that is not reached directly. An empty value undoes either.
func addWayFlags(flags *pflag.FlagSet, location *home.Location) {
	flags.Func("via", viaUsage, func(name string) error {
		location.Via = &name
		return nil
	})
	flags.Func("dial-out-to", "the `ADDRESS` of the server that its agent dials", func(address string) error {
		location.Server = &address
		return nil
	})
}
