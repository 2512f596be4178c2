// Package trust serves the calls that look after the agent itself: renewal, revocation and upgrade.
package trust

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/agent/internal/audit"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/version"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

// Service implements TrustService.
type Service struct {
	agentv1.UnimplementedTrustServiceServer

	Identity *identity.Store
	// Audit records a call's outcome.
	Audit func(caller *identity.Peer, r audit.Record)
	// TrustChanged is called when callers may have lost their standing.
	TrustChanged func()
	// Troubles lists what is wrong on the host.
	Troubles func() []string

	// Supervisor is nil where the program can't be replaced.
	Supervisor Supervisor
	Staging    string // Where a new program waits.
	OnTrial    atomic.Bool
	RolledBack string

	upgrading sync.Mutex
}

// Roles says who may call each method.
func Roles() map[string][]identity.Role {
	admin := []identity.Role{identity.RoleAdmin}
	return map[string][]identity.Role{
		agentv1.TrustService_Status_FullMethodName:         identity.Controllers(),
		agentv1.TrustService_Renew_FullMethodName:          admin,
		agentv1.TrustService_SetTrust_FullMethodName:       admin,
		agentv1.TrustService_Upgrade_FullMethodName:        admin,
		agentv1.TrustService_ConfirmUpgrade_FullMethodName: admin,
	}
}

// Status describes the agent.
func (s *Service) Status(_ context.Context, req *agentv1.StatusRequest) (*agentv1.StatusResponse, error) {
	reply := &agentv1.StatusResponse{
		Version: version.String(), Arch: runtime.GOARCH, ClockUnixMs: time.Now().UnixMilli(),
		Trust: s.Identity.Credentials().Trust.Bundle(), OnTrial: s.OnTrial.Load(), RolledBack: []byte(s.RolledBack),
	}
	for _, trouble := range s.Troubles() {
		reply.Troubles = append(reply.Troubles, []byte(trouble))
	}
	var err error
	if req.GetWantSha256() {
		reply.Sha256, err = ownDigest()
	}
	return reply, asStatus(err)
}

// Renew swaps the key and the certificate. Until the last step, nothing is written.
func (s *Service) Renew(stream agentv1.TrustService_RenewServer) error {
	return s.conclude(stream.Context(), "renew", s.renew(stream))
}

func (s *Service) renew(stream agentv1.TrustService_RenewServer) error {
	key, err := identity.NewKey()
	if err != nil {
		return err
	}
	request, err := identity.NewRequest(key)
	if err != nil {
		return err
	}
	if err := stream.Send(&agentv1.RenewResponse{CertificateRequest: request}); err != nil {
		return err
	}
	answer, err := stream.Recv()
	if err != nil {
		return err
	}
	chain, err := identity.ParseCertificates(answer.GetCertificate())
	if err != nil {
		return err
	}
	self := s.Identity.Self()
	return s.Identity.Update(func(c *identity.Credentials) error {
		holder, err := c.Verify(self.Domain, chain, s.Identity.Now())
		if err != nil {
			return fmt.Errorf("the agent keeps its certificate, since the new one is unfit: %s", err.Error())
		}
		if holder.ID != self.ID {
			return fmt.Errorf("the new certificate is for %s, and this is %s", holder.ID, self.ID)
		}
		c.Key, c.Chain = key, chain
		return nil
	})
}

// SetTrust replaces the CAs, or adds revocations.
func (s *Service) SetTrust(ctx context.Context, req *agentv1.SetTrustRequest) (*agentv1.SetTrustResponse, error) {
	offered, err := identity.ParseBundle(req.GetTrust())
	if err == nil {
		err = s.Identity.Update(func(c *identity.Credentials) error { return s.adopt(c, offered.Trust, identity.PeerFrom(ctx)) })
	}
	if err == nil {
		s.TrustChanged()
	}
	return &agentv1.SetTrustResponse{}, s.conclude(ctx, "set-trust", err)
}

func (s *Service) adopt(c *identity.Credentials, offered identity.Trust, caller *identity.Peer) error {
	if len(offered.OperatorCAs)+len(offered.HostCAs) > 0 {
		c.OperatorCAs, c.HostCAs = offered.OperatorCAs, offered.HostCAs
	}
	for _, list := range offered.Revocations {
		if !c.Signed(list) {
			return fmt.Errorf("the revocation list from %q is not numbered and signed by a CA that this host trusts", list.Issuer.CommonName)
		}
	}
	c.Trust = c.WithRevocations(offered.Revocations...)
	if _, err := c.Verify(caller.Domain, caller.Chain, s.Identity.Now()); err != nil {
		return fmt.Errorf("nothing was changed, because it would shut you out: %s", err.Error())
	}
	return nil
}

// conclude audits a call, and gives its error the form that gRPC wants.
func (s *Service) conclude(ctx context.Context, event string, err error) error {
	record := audit.Record{Event: event, Result: "ok"}
	if err != nil {
		record.Result, record.Detail = "failed", err.Error()
	}
	s.Audit(identity.PeerFrom(ctx), record)
	return asStatus(err)
}

func asStatus(err error) error {
	if _, isStatus := status.FromError(err); isStatus || errors.Is(err, context.Canceled) {
		return err
	}
	return status.Error(codes.FailedPrecondition, err.Error())
}
