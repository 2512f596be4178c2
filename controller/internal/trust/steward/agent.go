// Package steward looks after agents rather than running tasks on them:
// it asks how they are, renews them, tells them whom to trust, and upgrades them.
package steward

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/dial"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/trust/ca"
	"github.com/drover-project/drover/internal/identity"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

// Agent is one connection to one agent. It never dials again, so Peer stays true. Its errors are *remote.Error.
type Agent struct {
	Peer   *identity.Peer // As in the handshake. It may have expired.
	Status Status

	route   dial.Route
	conn    *dial.Conn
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
	Troubles      []string // What is wrong on the host, such as a full disk.
}

// Dial connects, and asks for the agent's status. The target's timeout also bounds each call but an upgrade.
func Dial(ctx context.Context, dialer dial.Dialer, target remote.Target) (*Agent, error) {
	route, err := dialer.Route(target)
	if err != nil {
		return nil, err
	}
	conn, err := route.Dial(ctx, dial.Options{AllowExpired: true})
	if err != nil {
		return nil, err
	}
	a := &Agent{
		Peer: conn.Peer, route: route, conn: conn, client: agentv1.NewTrustServiceClient(conn), timeout: dial.Timeout(target),
	}
	if err := a.Refresh(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return a, nil
}

// Close ends the connection.
func (a *Agent) Close() { a.conn.Close() }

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
		return nil, a.classify(err)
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
	const maxTroubles = 8 // A server stores them.
	for _, trouble := range reply.GetTroubles()[:min(len(reply.GetTroubles()), maxTroubles)] {
		a.Status.Troubles = append(a.Status.Troubles, dial.Shorten(string(trouble)))
	}
	return reply.GetSha256(), nil
}

// SetTrust sends revocation lists and, if trust has any, the CAs that replace the agent's.
func (a *Agent) SetTrust(ctx context.Context, trust identity.Trust) error {
	ctx, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	_, err := a.client.SetTrust(ctx, &agentv1.SetTrustRequest{Trust: trust.Bundle()})
	return a.classify(err)
}

// Renew has the agent make a new key, and certifies it under the name that the handshake proved.
func (a *Agent) Renew(ctx context.Context, authority *ca.Authority, life time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	stream, err := a.client.Renew(ctx)
	if err != nil {
		return a.classify(err)
	}
	request, err := stream.Recv()
	if err != nil {
		return a.classify(err)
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
		return a.classify(err)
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

func (a *Agent) classify(err error) error {
	if err == nil {
		return nil
	}
	return a.route.CallFailure(err)
}
