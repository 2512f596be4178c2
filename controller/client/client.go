// Package client calls a Drover server: it submits jobs with their files, and follows them across broken connections.
//
//	options, err := client.FromEnvironment("drover.example.com")
//	c, err := client.Dial(options)
//	files, err := client.Files("/home/me/infra")
//	job, err := c.Submit(ctx, &controllerv1.SubmitRequest{Spec: &controllerv1.RunSpec{
//		Playbooks: []string{"site.yml"}, Inventory: []string{"hosts.ini"},
//		Dir: []byte("/home/me/infra"), Files: files,
//	}})
//	end, err := c.Watch(ctx, &controllerv1.WatchRequest{JobId: job.GetId()}, show)
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/internal/pin"
	"github.com/drover-project/drover/internal/wire"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

const (
	defaultPatience = 5 * time.Minute
	// firstPatience is short, since a server that never answered is more likely misspelt than restarting.
	firstPatience = 5 * time.Second
	longestPause  = 2 * time.Second
)

// Options say which server to call, and as whom.
type Options struct {
	// Address is HOST or HOST:PORT.
	Address string
	// Pins are the fingerprints of the operator CAs that may vouch for the server, as sha256:HEX.
	Pins []string
	// Certificate or Token says who is calling. Token gives an OIDC token, for each call.
	Certificate *tls.Certificate
	Token       func(context.Context) (string, error)
	// Patience is how long to go on trying a server that has stopped answering: five minutes by default.
	Patience time.Duration
	// OnRetry, if set, hears when a call has begun to fail for a passing cause.
	OnRetry func(cause error)
}

// Client is safe for concurrent use. Each call of the API is tried again after a passing failure.
type Client struct {
	// API is the generated client, for the calls that need nothing more.
	API controllerv1.ControllerServiceClient

	options   Options
	place     string // The server and any proxy, for messages.
	conn      *grpc.ClientConn
	answered  atomic.Bool
	untrusted func() error
}

// Dial makes a Client, which connects in the background. Always Close it.
func Dial(options Options) (*Client, error) {
	config, untrusted := pin.TLS(options.Pins...)
	c := &Client{options: options, untrusted: untrusted}
	if options.Certificate != nil {
		config.Certificates = []tls.Certificate{*options.Certificate}
	}
	pauses := backoff.DefaultConfig
	pauses.BaseDelay, pauses.MaxDelay = 100*time.Millisecond, longestPause
	dial := []grpc.DialOption{
		grpc.WithTransportCredentials(credentials.NewTLS(config)), grpc.WithUnaryInterceptor(c.retryUnary), grpc.WithDisableServiceConfig(),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: pauses, MinConnectTimeout: 10 * time.Second}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 15 * time.Second, Timeout: 15 * time.Second}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(3 * bundle.MaxMessage)),
		grpc.WithStaticStreamWindowSize(wire.Window), grpc.WithStaticConnWindowSize(wire.Window),
		grpc.WithReadBufferSize(0), // TLS has its own.
	}
	if options.Token != nil {
		dial = append(dial, grpc.WithPerRPCCredentials(bearer(options.Token)))
	}
	address, err := pin.Address(options.Address)
	if err != nil {
		return nil, err
	}
	proxy, err := pin.Proxy(address)
	if err != nil {
		return nil, err
	}
	c.place = pin.Place(options.Address, proxy)
	dial = append(dial, grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
		conn, err := pin.Dial(ctx, address, proxy)
		if err != nil {
			return nil, err
		}
		return &wire.Socket{Conn: conn}, nil
	}))
	if c.conn, err = grpc.NewClient("passthrough:///"+address, dial...); err != nil {
		return nil, err
	}
	c.conn.Connect() // The handshake goes on while the caller gathers its files.
	c.API = controllerv1.NewControllerServiceClient(c.conn)
	return c, nil
}

// Close ends the connection. Jobs go on.
func (c *Client) Close() error { return c.conn.Close() }

type bearer func(context.Context) (string, error)

func (b bearer) GetRequestMetadata(ctx context.Context, _ ...string) (map[string]string, error) {
	token, err := b(ctx)
	if _, down := errors.AsType[net.Error](err); down || errors.Is(err, errIssuerBusy) {
		later, _ := status.New(codes.Unavailable, "get an OIDC token: "+err.Error()).WithDetails(&errdetails.RetryInfo{})
		return nil, later.Err()
	} else if err != nil {
		return nil, status.Error(codes.Unauthenticated, "get an OIDC token: "+err.Error())
	}
	return map[string]string{"authorization": "Bearer " + token}, nil
}

func (bearer) RequireTransportSecurity() bool { return true }

// Error is a call's failure, in the server's own words. status.Code gives its kind.
type Error struct{ status *status.Status }

func (e *Error) Error() string { return e.status.Message() }

// GRPCStatus is for the status package.
func (e *Error) GRPCStatus() *status.Status { return e.status }

// Every call is safe to repeat, or at worst is told that it has been done.
func (c *Client) retryUnary(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, call grpc.UnaryInvoker, options ...grpc.CallOption) error {
	return c.retry(ctx, func(func()) error { return call(ctx, method, req, reply, conn, options...) })
}

// retry calls try until it succeeds, is refused, or has made no progress for too long.
func (c *Client) retry(ctx context.Context, try func(progress func()) error) error {
	var failing time.Time
	var pause time.Duration
	for {
		err := try(func() { failing, pause = time.Time{}, 0; c.answered.Store(true) })
		state, isStatus := status.FromError(err)
		if ctx.Err() != nil && err != nil {
			return ctx.Err()
		} else if _, told := errors.AsType[*Error](err); told || !isStatus {
			return err
		}
		if untrusted := c.untrusted(); state.Code() == codes.Unavailable && untrusted != nil {
			return &Error{status.Newf(codes.Unauthenticated, "%s: %v; check DROVER_HOME or DROVER_SERVER_CA", c.place, untrusted)}
		}
		if !passing(state) {
			if c.answered.Store(true); err == nil {
				return nil
			}
			return &Error{state}
		}
		toldToWait := len(state.Proto().GetDetails()) > 0
		if toldToWait {
			c.answered.Store(true)
		}
		if failing.IsZero() {
			if failing = time.Now(); c.options.OnRetry != nil && c.answered.Load() {
				c.options.OnRetry(&Error{state})
			}
		}
		if over := time.Since(failing) > c.patience(); over && toldToWait {
			return &Error{state}
		} else if over {
			return &Error{status.Newf(state.Code(), "the server at %s does not answer: %s", c.place, state.Message())}
		}
		pause = min(2*pause+50*time.Millisecond, longestPause)
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (c *Client) patience() time.Duration {
	if c.answered.Load() {
		return cmp.Or(c.options.Patience, defaultPatience)
	}
	return cmp.Or(c.options.Patience, firstPatience)
}

// passing tells a rate limit from a message that is too large, which has the same code and no details.
func passing(state *status.Status) bool {
	return state.Code() == codes.Unavailable || state.Code() == codes.ResourceExhausted && len(state.Proto().GetDetails()) > 0
}
