package server

import (
	"net"
	"strconv"

	"github.com/drover-project/drover/controller/internal/server/tunnels"
)

// peers is a replica's store.Peers.
type peers struct {
	*tunnels.Hub
	listening *net.TCPAddr
}

// Addresses gives all that the server listens on, unless peer_address names the one that others can reach.
func (p peers) Addresses() (addresses []string) {
	if p.PeerAddress != "" {
		return []string{p.PeerAddress}
	}
	if !p.listening.IP.IsUnspecified() {
		return []string{p.listening.String()}
	}
	port := strconv.Itoa(p.listening.Port)
	own, _ := net.InterfaceAddrs() // Without them, replicas on one machine still meet.
	for _, address := range own {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() {
			addresses = append(addresses, net.JoinHostPort(network.IP.String(), port))
		}
	}
	return append(addresses, net.JoinHostPort("127.0.0.1", port))
}
