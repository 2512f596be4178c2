package report

import (
	"cmp"
	"net"
	"strconv"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// HostPlace says where a server's host is, and how it is reached.
func HostPlace(h *controllerv1.Host) string {
	address := net.JoinHostPort(cmp.Or(h.GetAddress(), h.GetName()), strconv.Itoa(int(h.GetPort())))
	switch {
	case h.GetDialsOutTo() != "":
		return "dials out"
	case h.GetVia() != "":
		return address + " via " + h.GetVia()
	}
	return address
}
