package facts

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// netlink asks the kernel about its links, addresses and routes. No packet leaves the host.
type netlink struct{ fd int }

// record is one answer: a fixed header, then attributes by their number.
type record struct {
	header     []byte
	attributes map[uint16][]byte
}

func openNetlink() (netlink, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	if err != nil {
		return netlink{}, fmt.Errorf("open a netlink socket: %w", err)
	}
	// With this the kernel filters routes by table. Old ones refuse, and send all.
	_ = unix.SetsockoptInt(fd, unix.SOL_NETLINK, unix.NETLINK_GET_STRICT_CHK, 1)
	return netlink{fd}, nil
}

func (n netlink) close() { _ = unix.Close(n.fd) }

// ask sends a header and attributes. The records that come back have headers of the same size.
func (n netlink) ask(kind, flags uint16, header, attributes []byte) ([]record, error) {
	request, _ := binary.Append(nil, binary.NativeEndian, unix.NlMsghdr{ //nolint:gosec // Requests are tiny.
		Len: uint32(unix.NLMSG_HDRLEN + len(header) + len(attributes)), Type: kind, Flags: unix.NLM_F_REQUEST | flags})
	if err := unix.Sendto(n.fd, slices.Concat(request, header, attributes), 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
		return nil, err
	}
	var records []record
	buffer := make([]byte, 32<<10)
	for flags&unix.NLM_F_DUMP != 0 || len(records) == 0 {
		size, err := unix.Read(n.fd, buffer)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return nil, err
		}
		messages, err := syscall.ParseNetlinkMessage(slices.Clone(buffer[:size]))
		if err != nil {
			return nil, err
		}
		for _, m := range messages {
			switch m.Header.Type {
			case unix.NLMSG_DONE:
				return records, nil
			case unix.NLMSG_ERROR:
				return nil, unix.Errno(-binary.NativeEndian.Uint32(m.Data))
			}
			records = append(records, record{m.Data[:len(header)], parseAttributes(m.Data[len(header):])})
		}
	}
	return records, nil
}

func parseAttributes(data []byte) map[uint16][]byte {
	attributes := map[uint16][]byte{}
	for len(data) >= unix.SizeofRtAttr {
		size := int(binary.NativeEndian.Uint16(data))
		if size < unix.SizeofRtAttr || size > len(data) {
			break
		}
		attributes[binary.NativeEndian.Uint16(data[2:])&^unix.NLA_F_NESTED] = data[unix.SizeofRtAttr:size]
		data = data[min((size+3)&^3, len(data)):]
	}
	return attributes
}

func word(data []byte) int {
	if len(data) < 4 {
		return 0
	}
	return int(binary.NativeEndian.Uint32(data))
}

func (r record) text(attribute uint16) string { return unix.ByteSliceToString(r.attributes[attribute]) }

// address is "" if the attribute is missing.
func (r record) address(attribute uint16) string {
	if address, ok := netip.AddrFromSlice(r.attributes[attribute]); ok {
		return address.String()
	}
	return ""
}

// The places in a header of an address (struct ifaddrmsg) or a route (struct rtmsg).
const (
	familyByte = 0
	prefixByte = 1
	scopeByte  = 3
	tableByte  = 4
	typeByte   = 7
)

// routeTo returns the route that a packet to an address would take.
func (n netlink) routeTo(address netip.Addr) (record, bool) {
	header, raw := make([]byte, unix.SizeofRtMsg), address.AsSlice()
	header[familyByte], header[prefixByte] = unix.AF_INET6, 128
	if address.Is4() {
		header[familyByte], header[prefixByte] = unix.AF_INET, 32
	}
	attribute, _ := binary.Append(nil, binary.NativeEndian, unix.RtAttr{Len: unix.SizeofRtAttr + uint16(header[prefixByte]/8), Type: unix.RTA_DST})
	routes, err := n.ask(unix.RTM_GETROUTE, 0, header, append(attribute, raw...))
	if err != nil {
		return record{}, false
	}
	return routes[0], true
}

// localRoutes lists the addresses and networks that this host answers for.
func (n netlink) localRoutes(family byte) []string {
	header := make([]byte, unix.SizeofRtMsg)
	header[familyByte], header[tableByte] = family, unix.RT_TABLE_LOCAL
	routes, _ := n.ask(unix.RTM_GETROUTE, unix.NLM_F_DUMP, header, nil) // IPv6 may be off.
	local := []string{}
	for _, route := range routes {
		text := route.address(unix.RTA_DST)
		if bits := int(route.header[prefixByte]); bits != 8*len(route.attributes[unix.RTA_DST]) {
			text = fmt.Sprintf("%s/%d", text, bits)
		}
		if route.header[familyByte] == family && route.header[tableByte] == unix.RT_TABLE_LOCAL && route.header[typeByte] == unix.RTN_LOCAL {
			local = append(local, text)
		}
	}
	slices.Sort(local)
	return slices.Compact(local)
}
