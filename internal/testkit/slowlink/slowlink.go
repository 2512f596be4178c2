// Package slowlink is a loopback forwarder with the rate and delay of a real network.
package slowlink

import (
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// Link forwards to Target. Each direction of each connection has the whole rate.
type Link struct {
	Target string
	// Dial, if set, connects to Target.
	Dial func(address string) (net.Conn, error)
	// BytesPerSecond is unlimited if 0.
	BytesPerSecond float64
	RoundTrip      time.Duration
	// Carried counts the bytes of both directions.
	Carried atomic.Int64
}

// Serve forwards each connection, until the listener is closed.
func (l *Link) Serve(listener net.Listener) error {
	for {
		near, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer near.Close()
			far, err := l.dial()
			if err != nil {
				return
			}
			defer far.Close()
			var both sync.WaitGroup
			both.Go(func() { l.carry(near, far) })
			l.carry(far, near)
			both.Wait()
		}()
	}
}

func (l *Link) dial() (net.Conn, error) {
	if l.Dial != nil {
		return l.Dial(l.Target)
	}
	return net.Dial("tcp", l.Target)
}

func (l *Link) carry(to, from net.Conn) {
	type packet struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan packet, 1024)
	go func() {
		defer close(inFlight)
		for free := time.Now(); ; {
			data := make([]byte, 32<<10)
			n, err := from.Read(data)
			if err != nil {
				return
			}
			l.Carried.Add(int64(n))
			if l.BytesPerSecond > 0 {
				// A little credit makes up for sleeps that run long.
				if earliest := time.Now().Add(-5 * time.Millisecond); free.Before(earliest) {
					free = earliest
				}
				free = free.Add(time.Duration(float64(n) / l.BytesPerSecond * float64(time.Second)))
				time.Sleep(time.Until(free))
			}
			inFlight <- packet{data[:n], time.Now().Add(l.RoundTrip / 2)}
		}
	}()
	for p := range inFlight {
		time.Sleep(time.Until(p.due))
		if _, err := to.Write(p.data); err != nil {
			_ = from.Close()
		}
	}
	_ = to.(*net.TCPConn).CloseWrite()
}
