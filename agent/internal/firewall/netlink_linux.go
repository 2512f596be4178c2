package firewall

import (
	"encoding/binary"
	"errors"
	"iter"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// headerSize is that of a netlink header with netfilter's after it.
	headerSize = unix.NLMSG_HDRLEN + 4
	typeMask   = 1<<14 - 1 // An attribute's type, without its flags.
)

// errInterrupted says that the rules changed while they were being read.
var errInterrupted = errors.New("the rules changed while they were read")

// attributes is a run of netlink attributes, as the kernel lays them out.
type attributes []byte

func (a attributes) all() iter.Seq2[uint16, attributes] {
	return func(yield func(uint16, attributes) bool) {
		for rest := a; len(rest) >= unix.NLA_HDRLEN; {
			size := int(binary.NativeEndian.Uint16(rest))
			if size < unix.NLA_HDRLEN || size > len(rest) {
				return
			}
			if !yield(binary.NativeEndian.Uint16(rest[2:])&typeMask, rest[unix.NLA_HDRLEN:size]) {
				return
			}
			rest = rest[min((size+3)&^3, len(rest)):]
		}
	}
}

// get follows a path through nested attributes. It returns nil if there is none such.
func (a attributes) get(path ...uint16) attributes {
	if len(path) == 0 {
		return a
	}
	for kind, value := range a.all() {
		if kind == path[0] {
			return value.get(path[1:]...)
		}
	}
	return nil
}

func (a attributes) text(path ...uint16) string { return unix.ByteSliceToString(a.get(path...)) }

func (a attributes) number(path ...uint16) uint32 {
	if value := a.get(path...); len(value) == 4 {
		return binary.BigEndian.Uint32(value)
	}
	return 0
}

func (a attributes) with(kind uint16, value []byte) attributes {
	a = binary.NativeEndian.AppendUint16(a, uint16(unix.NLA_HDRLEN+len(value)))
	a = binary.NativeEndian.AppendUint16(a, kind)
	a = append(a, value...)
	return append(a, make([]byte, -len(value)&3)...)
}

func (a attributes) withNumber(kind uint16, n uint32) attributes {
	return a.with(kind, binary.BigEndian.AppendUint32(nil, n))
}

func (a attributes) withText(kind uint16, text string) attributes {
	return a.with(kind, append([]byte(text), 0))
}

// without returns a copy that lacks the attributes of those kinds.
func (a attributes) without(kinds ...uint16) (kept attributes) {
	for kind, value := range a.all() {
		if !slices.Contains(kinds, kind) {
			kept = kept.with(kind, value)
		}
	}
	return kept
}

// message is one request to nftables, or one object in its answer.
type message struct {
	kind   uint16 // An NFT_MSG constant.
	family uint8
	attributes
}

func (m message) appendTo(buffer []byte, flags uint16) []byte {
	buffer = appendHeader(buffer, unix.NFNL_SUBSYS_NFTABLES<<8|m.kind, flags, len(m.attributes))
	buffer = append(buffer, m.family, unix.NFNETLINK_V0, 0, 0)
	return append(buffer, m.attributes...)
}

func appendHeader(buffer []byte, kind, flags uint16, size int) []byte {
	buffer = binary.NativeEndian.AppendUint32(buffer, uint32(headerSize+size))
	buffer = binary.NativeEndian.AppendUint16(buffer, kind)
	buffer = binary.NativeEndian.AppendUint16(buffer, unix.NLM_F_REQUEST|flags)
	return binary.NativeEndian.AppendUint64(buffer, 0) // One request is open at a time, so none needs a number.
}

func appendBatchMark(buffer []byte, kind uint16) []byte {
	return append(appendHeader(buffer, kind, 0, 0), unix.AF_UNSPEC, unix.NFNETLINK_V0, 0, unix.NFNL_SUBSYS_NFTABLES)
}

// netlink is a socket to nftables. The kernel answers within the call that asks, so it never waits.
type netlink struct {
	fd     int
	buffer []byte
}

func openNetlink(bufferSize int) (*netlink, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_NETFILTER)
	if err != nil {
		return nil, err
	}
	_ = unix.SetsockoptInt(fd, unix.SOL_NETLINK, unix.NETLINK_CAP_ACK, 1) // An error need not repeat its request.
	return &netlink{fd: fd, buffer: make([]byte, bufferSize)}, nil
}

func (n *netlink) close() { _ = unix.Close(n.fd) }

// ask sends a request, and gathers its answer.
func (n *netlink) ask(request []byte) (answer []message, err error) {
	if _, err := unix.Write(n.fd, request); err != nil {
		return nil, err
	}
	for {
		size, readErr := unix.Read(n.fd, n.buffer)
		if errors.Is(readErr, unix.EAGAIN) {
			return answer, err
		}
		if errors.Is(readErr, unix.ENOBUFS) { // One fault in a batch brings many errors. The first is still to be read.
			continue
		}
		if readErr != nil {
			return nil, readErr
		}
		parts, parseErr := syscall.ParseNetlinkMessage(n.buffer[:size])
		if parseErr != nil {
			return nil, parseErr
		}
		for _, part := range parts {
			switch kind := part.Header.Type; {
			case err != nil || len(part.Data) < 4:
			case part.Header.Flags&unix.NLM_F_DUMP_INTR != 0:
				err = errInterrupted
			case kind != unix.NLMSG_ERROR && kind != unix.NLMSG_DONE:
				answer = append(answer, message{kind & 0xff, part.Data[0], slices.Clone(part.Data[4:])})
			case binary.NativeEndian.Uint32(part.Data) != 0:
				err = unix.Errno(-int32(binary.NativeEndian.Uint32(part.Data)))
			}
		}
	}
}

func (n *netlink) dump(request message) ([]message, error) {
	return n.ask(request.appendTo(nil, unix.NLM_F_DUMP))
}

// commit applies all of the messages, or none.
func (n *netlink) commit(messages []message) error {
	batch := appendBatchMark(nil, unix.NFNL_MSG_BATCH_BEGIN)
	for _, m := range messages {
		flags := uint16(unix.NLM_F_CREATE)
		if m.kind == unix.NFT_MSG_DELTABLE {
			flags = 0
		}
		batch = m.appendTo(batch, flags)
	}
	batch = appendBatchMark(batch, unix.NFNL_MSG_BATCH_END)
	// In a user namespace this is refused, and the default is enough for most rules.
	_ = unix.SetsockoptInt(n.fd, unix.SOL_SOCKET, unix.SO_SNDBUFFORCE, len(batch)+4096)
	_, err := n.ask(batch)
	return err
}
