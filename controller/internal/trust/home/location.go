package home

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/drover-project/drover/internal/identity"
)

// Location is what a user says of where a host is. What it leaves out stays as it was.
type Location struct {
	Address string // HOST, HOST:PORT or :PORT.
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
	return h, nil
}

func isHost(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil || !strings.Contains(text, ":") && identity.ValidateName(text) == nil
}
