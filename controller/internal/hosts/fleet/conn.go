package fleet

import (
	"bytes"
	"container/list"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/wire"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

const (
	defaultConnectTimeout = 10 * time.Second
	// receiveWindow is what one task may have in flight to the controller.
	receiveWindow = 4 << 20
)

var errClosed = errors.New("the run has ended")

// conn is one connection, and so one life of one agent. It never reconnects.
type conn struct {
	route
	// These are set before ready is closed.
	ready     chan struct{}
	err       error
	abandoned bool // The caller that was dialling gave up, which says nothing of the host.
	socket    net.Conn
	grpc      *grpc.ClientConn
	client    agentv1.AgentServiceClient
	warnings  []string
	closing   sync.Once

	// The fleet's lock guards these.
	users    int
	idle     *list.Element
	retired  bool
	agent    string
	epoch    []byte
	finished [][]byte // Tasks that the agent may forget, once told.
}

func (f *Fleet) dial(ctx context.Context, c *conn) (err error) {
	if err := f.takeSlot(ctx); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			<-f.slots
		}
	}()
	if c.local != nil {
		c.socket, err = c.local(ctx)
	} else {
		c.socket, err = f.handshake(ctx, c)
	}
	if err != nil {
		return err
	}
	// gRPC gets the connection already secured: its own dialling would turn a refusal into mere text.
	var used atomic.Bool
	c.grpc, err = grpc.NewClient("passthrough:///agent",
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			if used.Swap(true) {
				return nil, errors.New("the connection was closed")
			}
			return &watchedConn{Conn: c.socket, closed: func() { go f.retire(c) }}, nil
		}),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(wire.ClientCodec(), grpc.MaxCallRecvMsgSize(wire.MaxResponse), grpc.MaxCallSendMsgSize(wire.MaxRequest)),
		grpc.WithMaxHeaderListSize(64<<10),
		grpc.WithDisableRetry(),
		grpc.WithDisableServiceConfig(),
		grpc.WithIdleTimeout(0),
		grpc.WithReadBufferSize(0), // TLS has its own.
		grpc.WithWriteBufferSize(f.writeBufferSize()),
		grpc.WithStaticStreamWindowSize(receiveWindow),
		grpc.WithStaticConnWindowSize(wire.Window),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: wire.PingEvery, Timeout: wire.PingTimeout, PermitWithoutStream: true}),
	)
	if err != nil {
		_ = c.socket.Close()
		return err
	}
	c.client = agentv1.NewAgentServiceClient(c.grpc)
	return nil
}

// writeBufferSize favours speed on files, unless thousands of connections may each hold a buffer at once.
func (f *Fleet) writeBufferSize() int {
	if len(f.slots) > 512 {
		return 16 << 10
	}
	return 64 << 10
}

func (f *Fleet) handshake(ctx context.Context, c *conn) (_ net.Conn, err error) {
	store, err := f.identity()
	if err != nil {
		if known := (*remote.Error)(nil); !errors.As(err, &known) {
			err = &remote.Error{Class: remote.Identity, Err: err}
		}
		return nil, err
	}
	leave, err := f.dials.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { leave(err == nil) }()

	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	tcp, err := (&net.Dialer{KeepAlive: -1}).DialContext(ctx, "tcp", c.Address)
	if err != nil {
		return nil, dialFailure(c.route, err)
	}
	socket := &wire.Socket{Conn: tcp}
	var peer *identity.Peer
	credentials := store.ClientCredentials(identity.Expect{Names: c.Names}, func(p *identity.Peer, _ error) { peer = p })
	secured, _, err := credentials.ClientHandshake(ctx, c.Address, socket)
	if err != nil {
		_ = socket.Close()
		return nil, handshakeFailure(c.route, errors.Join(err, ctx.Err()))
	}
	for _, holder := range []*identity.Peer{store.Self(), peer} {
		if warning := holder.ExpiryWarning(time.Now()); warning != "" {
			c.warnings = append(c.warnings, warning)
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	c.agent = peer.Name
	return socket.Under(secured), nil
}

// learnEpoch records which life of its agent c reaches. It returns a warning
// if another open connection reaches a different agent of the same name.
func (f *Fleet) learnEpoch(c *conn, epoch []byte) (warning string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	c.epoch = epoch
	if other := f.byAgent[c.agent]; other != nil && other.Address != c.Address && !bytes.Equal(other.epoch, epoch) {
		return fmt.Sprintf("two agents, at %s and %s, both have the identity %q; if one machine is a clone, enrol it under a name of its own",
			other.Address, c.Address, c.agent)
	}
	if !c.retired {
		f.byAgent[c.agent] = c
	}
	return ""
}

// watchedConn tells the fleet when gRPC has given a connection up.
type watchedConn struct {
	net.Conn
	closed func()
}

func (w *watchedConn) Close() error {
	w.closed()
	return w.Conn.Close()
}
