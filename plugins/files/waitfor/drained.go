package waitfor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"slices"

	"github.com/prometheus/procfs"

	"github.com/drover-project/drover/plugins/spec"
)

// tcpStates are in the kernel's order, which counts from 1.
var tcpStates = [...]string{"ESTABLISHED", "SYN_SENT", "SYN_RECV", "FIN_WAIT1", "FIN_WAIT2", "TIME_WAIT", "CLOSE", "CLOSE_WAIT", "LAST_ACK", "LISTEN", "CLOSING"}

// drained is met once the port has no active connections.
func drained(ctx context.Context, a spec.WaitFor) (condition, error) {
	active := map[uint64]bool{}
	for _, name := range a.ActiveConnectionStates {
		i := slices.Index(tcpStates[:], name)
		if i < 0 {
			return nil, fmt.Errorf("unknown active_connection_state (%s) defined", name)
		}
		active[uint64(i+1)] = true
	}
	local, err := addresses(ctx, a.Host)
	if err != nil {
		return nil, err
	}
	excluded, err := addresses(ctx, a.ExcludeHosts...)
	if err != nil {
		return nil, err
	}
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil, err
	}
	anyAddress := slices.ContainsFunc(local, net.IP.IsUnspecified)
	return func(context.Context) (bool, error) {
		for _, read := range []func() (procfs.NetTCP, error){proc.NetTCP, proc.NetTCP6} { //nolint:staticcheck // Netlink is quicker, but /proc is everywhere.
			sockets, err := read()
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return false, err
			}
			for _, s := range sockets {
				if s.LocalPort == uint64(*a.Port) && active[s.St] && (anyAddress || slices.ContainsFunc(local, s.LocalAddr.Equal)) &&
					!slices.ContainsFunc(excluded, s.RemAddr.Equal) {
					return false, nil
				}
			}
		}
		return true, nil
	}, nil
}

func addresses(ctx context.Context, hosts ...string) (all []net.IP, _ error) {
	for _, host := range hosts {
		found, err := net.DefaultResolver.LookupIP(ctx, "ip", host)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}
