package job

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/drover-project/drover/internal/identity"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// AllLocalAddresses grants a job the server's network as it is, with no guard.
const AllLocalAddresses = "*"

const (
	// dnsPort is open everywhere, since resolvers often listen on loopback or link-local addresses.
	dnsPort = 53
	// maxRefusalsTold bounds the warnings of a job that tries address after address.
	maxRefusalsTold = 20
	resolveTimeout  = 10 * time.Second
)

// LocalAddress is a network that a rule grants, on one port or with Port 0 on all.
type LocalAddress struct {
	Network netip.Prefix
	Port    uint16
}

// ParseLocalAddress reads an IP address, one with a port, or a network.
func ParseLocalAddress(text string) (LocalAddress, error) {
	if network, err := netip.ParsePrefix(text); err == nil {
		return LocalAddress{Network: network}, nil
	}
	if ip, err := netip.ParseAddr(text); err == nil {
		return LocalAddress{Network: netip.PrefixFrom(ip, ip.BitLen())}, nil
	}
	if to, err := netip.ParseAddrPort(text); err == nil && to.Port() != 0 {
		return LocalAddress{Network: netip.PrefixFrom(to.Addr(), to.Addr().BitLen()), Port: to.Port()}, nil
	}
	return LocalAddress{}, fmt.Errorf(`write 127.0.0.1, 127.0.0.1:8200, "[::1]:8200", 169.254.0.0/16 or "*", not %q`, text)
}

func (a LocalAddress) covers(to netip.AddrPort) bool {
	return a.Network.Contains(to.Addr()) && (a.Port == 0 || a.Port == to.Port())
}

// isLocal says whether an address means something on this machine that it doesn't elsewhere.
// Linux takes the unspecified address for loopback, and AWS has its IPv6 metadata service outside the link-local range.
func isLocal(ip netip.Addr) bool {
	return ip.IsLoopback() || ip.IsUnspecified() || ip.IsLinkLocalUnicast() || ip.IsLinkLocalMulticast() ||
		ip.IsInterfaceLocalMulticast() || netip.MustParsePrefix("fd00:ec2::/32").Contains(ip)
}

// restrictNetwork keeps the job from the server's local addresses, but for its agents' and those that are granted.
func (j *Job) restrictNetwork(granted []string) error {
	if slices.Contains(granted, AllLocalAddresses) {
		return nil
	}
	policy, err := newNetworkPolicy(granted, slices.Concat(j.GetHosts(), j.GetOtherAgents()), func(text string) {
		notice := &eventsv1.Notice{Level: eventsv1.Level_LEVEL_WARNING, Text: text}
		j.Emit(&eventsv1.Event{Time: timestamppb.Now(), Kind: &eventsv1.Event_Notice{Notice: notice}})
	})
	if err != nil {
		return err
	}
	return guardNetwork(policy)
}

// networkPolicy says where a job may connect. It is safe for concurrent use.
type networkPolicy struct {
	granted []LocalAddress
	agents  map[uint16][]string // Addresses or host names, by port.
	warn    func(text string)

	mu   sync.Mutex
	told map[netip.AddrPort]bool
}

func newNetworkPolicy(granted []string, agents []*controllerv1.Host, warn func(string)) (*networkPolicy, error) {
	p := &networkPolicy{agents: map[uint16][]string{}, warn: warn, told: map[netip.AddrPort]bool{}}
	for _, text := range granted {
		address, err := ParseLocalAddress(text)
		if err != nil {
			return nil, err
		}
		p.granted = append(p.granted, address)
	}
	for _, agent := range agents {
		port := uint16(agent.GetPort())
		p.agents[port] = append(p.agents[port], agent.GetAddress())
	}
	return p, nil
}

func (p *networkPolicy) allows(to netip.AddrPort) bool {
	to = netip.AddrPortFrom(to.Addr().Unmap(), to.Port())
	if !isLocal(to.Addr()) || to.Port() == dnsPort || to.Port() == identity.DefaultPort {
		return true
	}
	return slices.ContainsFunc(p.granted, func(a LocalAddress) bool { return a.covers(to) }) || p.isAgent(to)
}

func (p *networkPolicy) isAgent(to netip.AddrPort) bool {
	ctx, cancel := context.WithTimeout(context.Background(), resolveTimeout)
	defer cancel()
	return slices.ContainsFunc(p.agents[to.Port()], func(address string) bool {
		name, _, _ := strings.Cut(address, "%")
		found, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		return slices.ContainsFunc(found, func(ip netip.Addr) bool { return ip.Unmap() == to.Addr() })
	})
}

// explain warns of a refusal, of which the program that met it can say only "operation not permitted".
func (p *networkPolicy) explain(to netip.AddrPort) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.told[to] || len(p.told) >= maxRefusalsTold {
		return
	}
	p.told[to] = true
	p.warn(fmt.Sprintf("the job may not connect to %s, which is local to its server; "+
		"delegate the task to a host, or ask for that address in the local_addresses of your rule in server.yml", to))
}
