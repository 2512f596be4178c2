package home

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/internal/identity"
)

// Endpoint is where to dial, and who must answer.
type Endpoint struct {
	Address string   // HOST:PORT.
	Names   []string // The agent must have one of these.
}

// Resolve completes what the inventory says of a host with what the home knows.
// The inventory wins, except that a lab never dials another machine. An error is a *remote.Error.
func (h *Home) Resolve(t remote.Target) (Endpoint, error) {
	names := []string{t.AgentName}
	if t.AgentName == "" {
		names = slices.Compact([]string{t.Name, cmp.Or(t.Alias, t.Name)})
	}
	known, isKnown := h.firstKnown(slices.Concat(names, []string{t.Name}))
	address := t.Address
	if alias, ok := h.Host(address); ok {
		known, isKnown, address = alias, true, "" // ansible_host may name another known host.
	}
	if h.IsLab() && isKnown && !isLoopback(address) {
		address = ""
	}
	address = cmp.Or(address, known.Address, t.Address, known.Name, t.Name)
	if h.IsLab() && !isLoopback(address) {
		return Endpoint{}, &remote.Error{
			Host: t.Name, Class: remote.Identity,
			Err:  fmt.Errorf("this lab has no host %q", t.Name),
			Hint: "add it to `drover lab --hosts`",
		}
	}
	port := cmp.Or(t.Port, known.Port, identity.DefaultPort)
	return Endpoint{Address: net.JoinHostPort(address, strconv.Itoa(port)), Names: names}, nil
}

func (h *Home) firstKnown(names []string) (Host, bool) {
	for _, name := range names {
		if host, ok := h.Host(name); ok {
			return host, true
		}
	}
	return Host{}, false
}

func isLoopback(address string) bool {
	return address == "localhost" || net.ParseIP(address).IsLoopback()
}
