package daemon

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"os"
	"strconv"

	"go.uber.org/zap"

	"github.com/drover-project/drover/agent/internal/audit"
	"github.com/drover-project/drover/agent/internal/firewall"
	"github.com/drover-project/drover/internal/pin"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

// guardFirewall returns nil for an agent that has no business with the rules: one in a
// lab, one that is reached only from its own machine, or one that may not read them.
func (h *host) guardFirewall(c *config) *firewall.Guard {
	address := c.Listen
	way := firewall.Way{Out: h.dialOut.Server != "", Probe: h.dialServerAgain}
	if proxy := h.dialOut.Proxy; proxy != nil {
		address = proxy.Host
	} else if way.Out {
		address = h.dialOut.Server
	}
	name, port, _ := net.SplitHostPort(address)
	ip, _ := netip.ParseAddr(name)
	if h.inLab || os.Geteuid() != 0 || ip.IsLoopback() || name == "localhost" {
		return nil
	}
	number, _ := strconv.ParseUint(cmp.Or(port, "80"), 10, 16) // Only a proxy's may be left out.
	way.Port = uint16(number)
	rules, err := firewall.OpenKernel()
	if err != nil {
		h.log.Debug("the firewall is not guarded", zap.Error(err))
		return nil
	}
	return &firewall.Guard{Rules: rules, Way: way, Report: h.reportFirewall}
}

// dialServerAgain stops short of TLS, since a second tunnel would take the place of the first.
func (h *host) dialServerAgain(ctx context.Context) error {
	conn, err := pin.Dial(ctx, h.dialOut.Server, h.dialOut.Proxy)
	if err != nil {
		return err
	}
	return conn.Close()
}

func (h *host) reportFirewall(undone *agentv1.Undone, err error) {
	if undone == nil {
		h.log.Warn("the firewall's rules can't be read, so they can't be put back", zap.Error(err))
		return
	}
	h.log.Warn("put the firewall's earlier rules back, since no new connection was shown to get through",
		zap.ByteString("rule_to_add", undone.GetRule()), zap.ByteStrings("saved_for_next_boot", undone.GetSavedFiles()), zap.Error(err))
	record := audit.Record{Event: "firewall-restored", Result: "ok"}
	if err != nil {
		record.Result = "failed"
	}
	h.guard.note(nil, record)
}
