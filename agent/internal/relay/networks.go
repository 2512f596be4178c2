package relay

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/identity"
)

// Networks is what a relay may connect to.
type Networks []network

type network struct {
	prefix netip.Prefix
	ports  []portRange
}

type portRange struct{ first, last uint16 }

// ParseNetworks reads entries of the form NETWORK, NETWORK:PORT or NETWORK:FIRST-LAST.
// One that names no port allows the default port of agents, and ownPort.
func ParseNetworks(entries []string, ownPort uint16) (Networks, error) {
	var networks Networks
	for _, entry := range entries {
		parsed, ok := parseNetwork(strings.TrimSpace(entry))
		if !ok {
			return nil, fmt.Errorf("relay_to has %q; write a network such as 10.0.0.0/8, or with ports "+
				"10.0.0.0/8:7500, 10.0.0.0/8:7500-7599 or fd00::/8:7500", entry)
		}
		if parsed.ports == nil {
			parsed.ports = []portRange{{identity.DefaultPort, identity.DefaultPort}, {ownPort, ownPort}}
		}
		networks = append(networks, parsed)
	}
	return networks, nil
}

func parseNetwork(entry string) (network, bool) {
	if prefix, ok := parsePrefix(entry); ok {
		return network{prefix: prefix}, true
	}
	colon := strings.LastIndexByte(entry, ':')
	if colon < 0 {
		return network{}, false
	}
	address := entry[:colon]
	if strings.Contains(address, ":") && !strings.ContainsAny(address, "/]") {
		return network{}, false // Where would the IPv6 address end?
	}
	prefix, goodPrefix := parsePrefix(strings.Trim(address, "[]"))
	ports, goodPorts := parsePorts(entry[colon+1:])
	return network{prefix, []portRange{ports}}, goodPrefix && goodPorts
}

func parsePrefix(text string) (netip.Prefix, bool) {
	if ip, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(ip.Unmap(), ip.Unmap().BitLen()), true
	}
	prefix, err := netip.ParsePrefix(text)
	return prefix, err == nil
}

func parsePorts(text string) (portRange, bool) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, badFirst := strconv.ParseUint(from, 10, 16)
	last, badLast := strconv.ParseUint(to, 10, 16)
	return portRange{uint16(first), uint16(last)}, badFirst == nil && badLast == nil && 0 < first && first <= last
}

// Allows reports whether a relay may connect to an address. It never may to the
// unspecified one, which the kernel takes for loopback.
func (n Networks) Allows(to netip.AddrPort) bool {
	ip := to.Addr().Unmap().WithZone("")
	hasPort := func(ports portRange) bool { return ports.first <= to.Port() && to.Port() <= ports.last }
	return !ip.IsUnspecified() && slices.ContainsFunc(n, func(allowed network) bool {
		return allowed.prefix.Contains(ip) && slices.ContainsFunc(allowed.ports, hasPort)
	})
}
