package home

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/internal/identity"
)

// maxRelays bounds a chain.
const maxRelays = 8

// Endpoint is where to dial, and who must answer.
type Endpoint struct {
	Address string   // HOST:PORT, as its relay sees it if it has one.
	Names   []string // The agent must have one of these.
	// Via, if set, is the relay that connects to Address.
	Via *Endpoint
	// DialsOut, if set, is the way to an agent that has no address.
	DialsOut *DialOut
	// UnusedProxy names an SSH proxy of the inventory that is not taken for a relay.
	UnusedProxy string
}

// DialOut says which server holds an agent's tunnel, and under which name.
type DialOut struct{ Server, Name string }

// Place says where the agent is, and how it is reached.
func (e Endpoint) Place() string {
	switch {
	case e.DialsOut != nil:
		return e.DialsOut.Name + " via the server"
	case e.Via != nil:
		return e.Address + " via " + e.Via.Names[0]
	}
	return e.Address
}

// Key is the same for the endpoints that lead to one agent by one way.
func (e Endpoint) Key() string {
	key := e.Place() + " " + strings.Join(e.Names, " ")
	if e.Via != nil {
		key += " via " + e.Via.Key()
	}
	return key
}

// Resolve completes what the inventory says of a host with what the home knows.
// The inventory wins, except that a lab never dials another machine. An error is a *remote.Error.
func (h *Home) Resolve(t remote.Target) (Endpoint, error) {
	at, err := h.resolve(t, nil)
	if err != nil {
		err.Host = t.Name
		return Endpoint{}, err
	}
	return at, nil
}

// resolve takes the names of the hosts that are reached through t.
func (h *Home) resolve(t remote.Target, behind []string) (Endpoint, *remote.Error) {
	at, known := h.locate(t)
	if host, _, _ := net.SplitHostPort(at.Address); h.IsLab() && known.Server == "" && !isLoopback(host) {
		return at, &remote.Error{
			Class: remote.Identity, Err: fmt.Errorf("this lab has no host %q", t.Name), Hint: "add it to `drover lab --hosts`",
		}
	}
	name := cmp.Or(known.Name, t.Name)
	chain := append(slices.Clip(behind), name)
	if slices.Contains(behind, name) {
		return at, &remote.Error{
			Class: remote.Denied, Err: fmt.Errorf("the relays go in a circle: %s", strings.Join(chain, " via ")),
			Hint: `set drover_via to "" for the relay that is reached directly`,
		}
	}
	if len(behind) > maxRelays {
		err := fmt.Errorf("the chain is over the limit of %d relays: %s", maxRelays, strings.Join(chain, " via "))
		return at, &remote.Error{Class: remote.Denied, Err: err}
	}
	switch {
	case t.Via != nil && t.SSHProxy == "":
		return h.through(at, *t.Via, chain)
	case known.Server != "":
		at.DialsOut = &DialOut{Server: cmp.Or(os.Getenv(ServerEnvVar), known.Server), Name: known.Name}
	case t.Direct:
	case known.Via != "":
		return h.through(at, remote.Target{Name: known.Via}, chain)
	case t.SSHProxy != "":
		return h.throughProxy(at, t, chain), nil
	}
	return at, nil
}

// locate finds a target's address, and its record if it has one.
func (h *Home) locate(t remote.Target) (Endpoint, Host) {
	names := []string{t.AgentName}
	if t.AgentName == "" {
		names = slices.Compact([]string{t.Name, cmp.Or(t.Alias, t.Name)})
	}
	known := h.firstKnown(slices.Concat(names, []string{t.Name}))
	address := t.Address
	if alias, ok := h.Host(address); ok { // ansible_host may name another known host.
		known = alias
		address = ""
	}
	if h.IsLab() && known.Name != "" && !isLoopback(address) {
		address = ""
	}
	address = cmp.Or(address, known.Address, t.Address, known.Name, t.Name)
	port := cmp.Or(t.Port, known.Port, identity.DefaultPort)
	return Endpoint{Address: net.JoinHostPort(address, strconv.Itoa(port)), Names: names}, known
}

func (h *Home) through(at Endpoint, relay remote.Target, chain []string) (Endpoint, *remote.Error) {
	if _, known := h.locate(relay); h.IsLab() && known.Name == "" {
		return at, nil // A lab's hosts need no relay.
	}
	via, err := h.resolve(relay, chain)
	at.Via = &via
	return at, err
}

// throughProxy takes an SSH proxy for a relay if each of its hosts is enrolled.
func (h *Home) throughProxy(at Endpoint, t remote.Target, chain []string) Endpoint {
	if relay, ok := h.enrolledProxy(t.Via, t.SSHProxy); ok {
		if _, known := h.locate(*relay); known.Name == chain[len(chain)-1] {
			return at // It is the proxy itself, whose group's setting is not meant for it.
		}
		if relayed, err := h.through(at, *relay, chain); err == nil {
			return relayed
		}
	}
	at.UnusedProxy = t.SSHProxy
	return at
}

// enrolledProxy gives the hosts of one SSH proxy under their agents' names, which ssh may know only by address.
func (h *Home) enrolledProxy(hop *remote.Target, proxy string) (*remote.Target, bool) {
	if hop == nil {
		return nil, false
	}
	relay := *hop
	if _, known := h.locate(relay); known.Name == "" {
		name := h.nameAt[relay.Name]
		if name == "" {
			return nil, false
		}
		relay.Name = name
	}
	if relay.SSHProxy != proxy {
		return &relay, true
	}
	var enrolled bool
	relay.Via, enrolled = h.enrolledProxy(relay.Via, proxy)
	return &relay, enrolled
}

func (h *Home) firstKnown(names []string) Host {
	for _, name := range names {
		if host, ok := h.Host(name); ok {
			return host
		}
	}
	return Host{}
}

func isLoopback(address string) bool {
	return address == "localhost" || net.ParseIP(address).IsLoopback()
}
