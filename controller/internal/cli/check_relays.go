package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/drover-project/drover/controller/internal/hosts/dial"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/project/check"
	"github.com/drover-project/drover/controller/internal/project/inventory"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/controller/internal/ui/report"
	"github.com/drover-project/drover/internal/diag"
)

// checkRelays reports the relays that can't work, and the SSH proxies that are not taken for relays.
func checkRelays(ctx context.Context, c *check.Checker, e *engine.Engine, inv *inventory.Inventory) error {
	known, err := home.Open(home.Dir())
	if err != nil {
		return err
	}
	unused := map[string][]string{} // The hosts behind each proxy.
	for _, host := range inv.Hosts() {
		target, err := e.PlainTarget(ctx, host.Name)
		if err != nil || target.Connection != remote.Agent {
			continue // Only a run can tell. Its variables are checked with all others.
		}
		at, err := known.Resolve(target)
		if err != nil && remote.AsError(err).Class == remote.Denied {
			c.Error(&diag.Error{Err: fmt.Errorf("%s can't be reached: %w", host.Name, err), Hint: remote.AsError(err).Hint})
		}
		if at.UnusedProxy != "" {
			unused[at.UnusedProxy] = append(unused[at.UnusedProxy], host.Name)
		}
	}
	for _, proxy := range slices.Sorted(maps.Keys(unused)) {
		err := fmt.Errorf("%s is no enrolled host, so it is not used to reach %s", c.Files.Secrets().Mask(proxy), report.HostList(unused[proxy]))
		c.Warn(&diag.Error{Err: err, Hint: dial.ProxyHint})
	}
	return nil
}
