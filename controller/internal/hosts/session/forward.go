package session

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/internal/wire"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

const (
	// pause is the rest after a failure to accept, as when there is no descriptor left, or to dial.
	pause = 200 * time.Millisecond
	// restartPatience is how long an agent that has stopped may take to come back.
	restartPatience = 30 * time.Second
)

type forwardStream = grpc.BidiStreamingClient[agentv1.ForwardRequest, agentv1.ForwardResponse]

// Forward carries the connections of local listeners to a target that a host can reach.
type Forward struct {
	Host
	// To is HOST:PORT, as the host sees it.
	To string
	// Ready is called once the host has agreed.
	Ready func()
	// Failed hears of each connection that could not be made. It is called from any goroutine.
	Failed func(error)
}

// Serve returns when ctx ends, the host refuses or the connection to it is cut. It follows an agent that restarts.
func (f Forward) Serve(ctx context.Context, listeners []net.Listener) error {
	var carrying sync.WaitGroup
	defer carrying.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	accepted := make(chan *net.TCPConn)
	for _, listener := range listeners {
		go accept(ctx, listener, accepted)
	}
	f.Ready = sync.OnceFunc(f.Ready)
	for patience := time.Duration(0); ; patience = restartPatience {
		l, err := f.dialWithin(ctx, patience)
		if err != nil {
			return err
		}
		var conns sync.WaitGroup
		err = f.serveOn(ctx, l, accepted, &conns)
		carrying.Go(func() {
			conns.Wait()
			l.conn.Close()
		})
		if !errors.Is(err, io.EOF) {
			return l.endCause(ctx, err)
		}
	}
}

func (f Forward) dialWithin(ctx context.Context, patience time.Duration) (*link, error) {
	for began := time.Now(); ; time.Sleep(pause) {
		l, err := f.dial(ctx)
		if err == nil || ctx.Err() != nil || remote.AsError(err).Class != remote.Transient || time.Since(began) >= patience {
			return l, err
		}
	}
}

func accept(ctx context.Context, listener net.Listener, accepted chan<- *net.TCPConn) {
	for ctx.Err() == nil {
		conn, err := listener.Accept()
		if err != nil {
			time.Sleep(pause)
			continue
		}
		select {
		case accepted <- conn.(*net.TCPConn):
		case <-ctx.Done():
			_ = conn.Close()
		}
	}
}

// serveOn uses one connection to the agent. It returns io.EOF if that agent makes way for another.
func (f Forward) serveOn(ctx context.Context, l *link, accepted <-chan *net.TCPConn, conns *sync.WaitGroup) error {
	standby, err := f.open(ctx, l, true)
	if err != nil {
		return err
	}
	f.Ready()
	ended := make(chan error, 1)
	go func() {
		_, err := standby.Recv()
		ended <- err
	}()
	for {
		select {
		case err := <-ended:
			return err
		case conn := <-accepted:
			conns.Go(func() { f.carry(ctx, l, conn) })
		}
	}
}

func (f Forward) open(ctx context.Context, l *link, standby bool) (forwardStream, error) {
	stream, err := l.Forward(ctx)
	if err != nil {
		return nil, err
	}
	start := &agentv1.ForwardStart{User: f.User, Target: f.To, Standby: standby}
	_ = stream.Send(&agentv1.ForwardRequest{Start: start}) // A failure shows on receiving.
	_, err = stream.Recv()
	return stream, err
}

func (f Forward) carry(ctx context.Context, l *link, conn *net.TCPConn) {
	defer conn.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	stream, err := f.open(ctx, l, false)
	if err != nil {
		if status.Code(err) != codes.Canceled {
			f.Failed(l.route.CallFailure(err))
		}
		return
	}
	go func() {
		err := wire.Pump(conn, func(data []byte) error { return stream.Send(&agentv1.ForwardRequest{Data: data}) })
		if err != nil && !errors.Is(err, io.EOF) { // After an EOF there may be more to receive.
			cancel()
		}
		_ = stream.CloseSend()
	}()
	for {
		response, err := stream.Recv()
		if err != nil && !errors.Is(err, io.EOF) {
			_ = conn.SetLinger(0) // A reset tells the client that what it has is not all.
		}
		if err != nil || write(conn, response.GetData()) != nil {
			return
		}
		if response.GetEnd() {
			_ = conn.CloseWrite()
		}
	}
}
