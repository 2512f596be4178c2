package wire

import (
	"net"
	"sync"
)

// tlsRecord is the most that TLS reads or writes at a time.
const tlsRecord = 16 << 10

// Socket lies under TLS, and moves several records with each system call.
// It holds a buffer only while bulk data flows, so an idle one costs nothing.
type Socket struct {
	net.Conn

	in      *[]byte
	unread  []byte
	flowing bool // The last read got a record's worth, so more is likely waiting.

	writing sync.Mutex
	out     *[]byte // Set while writes are gathered.
}

func (s *Socket) Read(into []byte) (int, error) {
	if len(s.unread) == 0 {
		if !s.flowing {
			if s.in != nil {
				Buffers().Put(s.in)
				s.in = nil
			}
			n, err := s.Conn.Read(into)
			s.flowing = n >= tlsRecord/2
			return n, err
		}
		if s.in == nil {
			s.in = Buffers().Get(ChunkSize)
		}
		n, err := s.Conn.Read(*s.in)
		if s.unread, s.flowing = (*s.in)[:n], n >= tlsRecord; n == 0 {
			return 0, err
		}
	}
	n := copy(into, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *Socket) Write(data []byte) (int, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.out == nil {
		return s.Conn.Write(data)
	}
	*s.out = append(*s.out, data...)
	return len(data), nil
}

// Under returns secured, which is TLS over s, with each large write sent as one.
func (s *Socket) Under(secured net.Conn) net.Conn { return &gathering{secured, s} }

type gathering struct {
	net.Conn
	socket *Socket
}

func (g *gathering) Write(data []byte) (int, error) {
	if len(data) <= tlsRecord {
		return g.Conn.Write(data)
	}
	s, out := g.socket, Buffers().Get(0)
	defer Buffers().Put(out)
	s.writing.Lock()
	s.out = out
	s.writing.Unlock()
	n, err := g.Conn.Write(data)
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.out = nil; err == nil {
		_, err = s.Conn.Write(*out)
	}
	return n, err
}

// Close doesn't wait to send TLS's farewell, which would block on a dead link.
func (g *gathering) Close() error {
	err := g.socket.Close()
	_ = g.Conn.Close()
	return err
}
