package tunnels

import (
	"context"
	"io"
	"net"

	"github.com/drover-project/drover/internal/tunnel"
)

// OpenFetchedAt reads a job's sealed file from the replica at an address.
func (h *Hub) OpenFetchedAt(ctx context.Context, address, name string) (io.ReadCloser, error) {
	return h.openAtPeer(ctx, address, tunnel.Request{Address: name, Timeout: peerTime})
}

// serveFetched answers that request, which only a replica may make.
func (h *Hub) serveFetched(name string) (func(net.Conn), error) {
	file, err := h.Store.OpenFetched(name)
	if err != nil {
		return nil, tunnel.Fail(tunnel.Absent, "the replica there does not have the file")
	}
	return func(conn net.Conn) {
		defer file.Close()
		defer conn.Close()
		_, _ = io.Copy(conn, file) // The other end knows the size.
	}, nil
}
