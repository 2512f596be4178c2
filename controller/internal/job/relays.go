package job

import (
	"fmt"
	"net"
	"os"

	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/internal/tunnel"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// HomeHosts is a server's hosts as a home keeps them.
func HomeHosts(hosts []*controllerv1.Host) (known []home.Host) {
	for _, h := range hosts {
		known = append(known, home.Host{
			Name: h.GetName(), Address: h.GetAddress(), Port: int(h.GetPort()), Via: h.GetVia(), Server: h.GetDialsOutTo(),
		})
	}
	return known
}

// APIHost undoes HomeHosts for one host.
func APIHost(h home.Host) *controllerv1.Host {
	return &controllerv1.Host{Name: h.Name, Address: h.Address, Port: uint32(h.Port), Via: h.Via, DialsOutTo: h.Server}
}

// home has the job's credentials and hosts, and the others as possible relays.
func (j *Job) home() *home.Home {
	relays := HomeHosts(j.GetOtherAgents())
	for i := range relays {
		relays[i].OnlyRelay = true
	}
	return home.InMemory(append(HomeHosts(j.GetHosts()), relays...), j.GetLab(), j.Identity)
}

// openTunnel takes up descriptor 5, through which the job reaches the agents that dial its server.
func openTunnel() (*tunnel.Client, error) {
	socket := os.NewFile(5, "tunnel")
	defer socket.Close()
	conn, err := net.FileConn(socket)
	if err != nil {
		return nil, fmt.Errorf("open the tunnel to the server: %w", err)
	}
	return tunnel.NewClient(conn), nil
}
