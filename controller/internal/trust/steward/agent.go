// Package steward looks after agents rather than running tasks on them:
// it asks how they are, renews them, tells them whom to trust, and upgrades them.
package steward

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/trust/ca"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/internal/identity"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

// DefaultTimeout bounds connecting, and each call but an upgrade.
const DefaultTimeout = 10 * time.Second

// Agent is one connection to one agent. It never dials again, so Peer stays true. Its errors are *remote.Error.
type Agent struct {
	Peer   *identity.Peer // As in the handshake. It may have expired.
	Status Status

	conn    *grpc.ClientConn
	client  agentv1.TrustServiceClient
	timeout time.Duration
}

// Status is what an agent said of itself.
type Status struct {
	Version, Arch string
	Trust         identity.Trust
	RoundTrip     time.Duration
	Skew          time.Duration // How far its clock is ahead of ours.
	OnTrial       bool
	RolledBack    string
}

// Dial connects, and asks for the agent's status.
func Dial(ctx context.Context, self *identity.Store, at home.Endpoint, timeout time.Duration) (*Agent, error) {
	a := &Agent{timeout: timeout}
	var mu sync.Mutex
	var peer *identity.Peer
	var cause error // gRPC keeps only its text.
	observe := func(p *identity.Peer, err error) {
		mu.Lock()
		defer mu.Unlock()
		if peer == nil && cause == nil {
			peer, cause = p, err
		}
	}
	var dialled sync.Once
	dial := func(ctx context.Context, _ string) (conn net.Conn, err error) {
		err = errors.New("the connection was closed")
		dialled.Do(func() {
			if conn, err = new(net.Dialer).DialContext(ctx, "tcp", at.Address); err != nil {
				observe(nil, err)
			}
		})
		return conn, err
	}
	var err error
	a.conn, err = grpc.NewClient("passthrough:///agent", grpc.WithContextDialer(dial),
		grpc.WithTransportCredentials(self.ClientCredentials(identity.Expect{Names: at.Names, AllowExpired: true}, observe)))
	if err != nil {
		return nil, classify(err)
	}
	a.client = agentv1.NewTrustServiceClient(a.conn)
	err = a.Refresh(ctx)
	mu.Lock()
	defer mu.Unlock()
	if err != nil {
		go a.Close() // Closing waits for a handshake, which may be waiting for mu.
		if cause != nil {
			err = classify(cause)
		}
		return nil, err
	}
	a.Peer = peer
	return a, nil
}

// Close ends the connection.
func (a *Agent) Close() { _ = a.conn.Close() }

// Refresh asks for the status again. Only then is the round trip free of the handshake.
func (a *Agent) Refresh(ctx context.Context) error {
	_, err := a.status(ctx, false)
	return err
}

func (a *Agent) status(ctx context.Context, wantDigest bool) (digest []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	sent := time.Now()
	reply, err := a.client.Status(ctx, &agentv1.StatusRequest{WantSha256: wantDigest})
	if err != nil {
		return nil, classify(err)
	}
	trip := time.Since(sent)
	believed, err := identity.ParseBundle(reply.GetTrust())
	if err != nil {
		return nil, failed(fmt.Errorf("the agent's list of CAs is unreadable: %w", err))
	}
	a.Status = Status{
		Version: reply.GetVersion(), Arch: reply.GetArch(), Trust: believed.Trust,
		RoundTrip: trip, Skew: time.UnixMilli(reply.GetClockUnixMs()).Sub(sent.Add(trip / 2)),
		OnTrial: reply.GetOnTrial(), RolledBack: string(reply.GetRolledBack()),
	}
	return reply.GetSha256(), nil
}

// SetTrust sends revocation lists and, if trust has any, the CAs that replace the agent's.
func (a *Agent) SetTrust(ctx context.Context, trust identity.Trust) error {
	ctx, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	_, err := a.client.SetTrust(ctx, &agentv1.SetTrustRequest{Trust: trust.Bundle()})
	return classify(err)
}

// Renew has the agent make a new key, and certifies it under the name that the handshake proved.
func (a *Agent) Renew(ctx context.Context, authority *ca.Authority, life time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	stream, err := a.client.Renew(ctx)
	if err != nil {
		return classify(err)
	}
	request, err := stream.Recv()
	if err != nil {
		return classify(err)
	}
	key, err := identity.RequestedKey(request.GetCertificateRequest())
	if err != nil {
		return failed(fmt.Errorf("the agent's certificate request is bad: %w", err))
	}
	issued, err := authority.Renew(a.Peer, key, life)
	if err != nil {
		return failed(err)
	}
	_ = stream.Send(&agentv1.RenewRequest{Certificate: identity.EncodeCertificates(issued.Chain...)}) // Recv has the cause.
	if _, err := stream.Recv(); err == nil {
		return failed(errors.New("the agent did not end the renewal"))
	} else if !errors.Is(err, io.EOF) {
		return classify(err)
	}
	a.Peer, err = identity.Describe(issued.Chain)
	return failed(err)
}

func failed(err error) error {
	if err == nil {
		return nil
	}
	return &remote.Error{Class: remote.Failed, Err: err}
}

func classify(err error) error {
	if err == nil {
		return nil
	}
	if refusal := identity.RefusalFrom(err); refusal != nil {
		class := remote.Identity
		if refusal.Denied() {
			class = remote.Denied
		}
		return &remote.Error{Class: class, Err: refusal, Hint: refusal.Hint}
	}
	st, isStatus := status.FromError(err)
	if !isStatus {
		return &remote.Error{Class: remote.Transient, Err: err}
	}
	said := errors.New(st.Message())
	switch st.Code() {
	case codes.PermissionDenied:
		return &remote.Error{Class: remote.Denied, Err: said}
	case codes.DeadlineExceeded:
		return &remote.Error{Class: remote.Transient, Err: errors.New("timed out waiting for the agent")}
	case codes.Unavailable, codes.Canceled:
		return &remote.Error{Class: remote.Transient, Err: said}
	}
	return failed(said)
}
