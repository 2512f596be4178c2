package api

import (
	"context"
	"encoding/json"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

const linkLife = 5 * time.Minute

// CreateSignIn makes a link that signs one browser in as the caller.
func (s *Service) CreateSignIn(ctx context.Context, c *access.Caller, jobID string) (*controllerv1.CreateSignInResponse, error) {
	if !c.May(access.Actions()...) {
		return nil, denied(c, "sign in")
	}
	if s.SignInURL == nil {
		return nil, status.Error(codes.FailedPrecondition, "this server has no web page; see web.listen in its server.yml")
	}
	if jobID != "" {
		if _, err := s.job(ctx, c, jobID, access.View); err != nil {
			return nil, err
		}
	}
	proof, err := json.Marshal(c.Proof)
	if err != nil {
		return nil, err
	}
	life := min(linkLife, time.Until(c.Proof.Until))
	secret, err := s.Store.CreatePass(ctx, store.SignInLink, proof, life)
	if err != nil {
		return nil, err
	}
	return &controllerv1.CreateSignInResponse{Url: s.SignInURL(secret, jobID), Expires: timestamppb.New(time.Now().Add(life))}, nil
}
