package home

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/pin"
)

// Location is what a user says of where a host is. What it leaves out stays as it was.
type Location struct {
	Address string // HOST, HOST:PORT or :PORT.
	// Via and Server are as in Host. An empty one removes the setting.
	Via, Server *string
}

// At returns h at a new location.
func (h Host) At(location Location) (Host, error) {
	address := location.Address
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		host = strings.Trim(address, "[]")
		port = strconv.Itoa(cmp.Or(h.Port, identity.DefaultPort))
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 || host != "" && !isHost(host) {
		return h, fmt.Errorf("%q is not an address: write HOST, or HOST:PORT with a port from 1 to 65535", address)
	}
	h.Address = cmp.Or(host, h.Address)
	h.Port = int(number)
	h.OnlyRelay = false
	return h.byWay(location)
}

func (h Host) byWay(location Location) (Host, error) {
	if location.Via != nil {
		h.Via = *location.Via
	}
	if location.Server != nil {
		h.Server = *location.Server
	}
	switch {
	case h.Via != "" && h.Server != "":
		return h, fmt.Errorf("%s can't both dial out and be reached via %s; leave one out, or give it as \"\"", h.Name, h.Via)
	case h.Via != "" && h.Via == h.Name:
		return h, fmt.Errorf("%s can't be its own relay", h.Name)
	case h.Via != "":
		return h, identity.ValidateName(h.Via)
	case h.Server != "":
		_, err := pin.Address(h.Server)
		return h, err
	}
	return h, nil
}

func isHost(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil || !strings.Contains(text, ":") && identity.ValidateName(text) == nil
}
