package api

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/controller/internal/server/registry"
	"github.com/drover-project/drover/controller/internal/server/store"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/internal/identity"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

const (
	defaultTokenLife = time.Hour
	maxTokenLife     = 30 * 24 * time.Hour
	maxLabels        = 64
)

// seeing has the actions that let a caller see a host.
var seeing = []access.Action{access.Hosts, access.Plan, access.Run}

// Hosts lists the hosts that the caller may see.
func (s *Service) Hosts(ctx context.Context, c *access.Caller) ([]*controllerv1.Host, error) {
	if !c.May(seeing...) {
		return nil, denied(c, "list hosts")
	}
	hosts, err := s.Registry.Hosts(ctx)
	return slices.DeleteFunc(hosts, func(h *controllerv1.Host) bool { return !c.MayOnHost(h.GetName(), seeing...) }), err
}

// CheckHost calls on a host that the caller may see, and records how it is.
func (s *Service) CheckHost(ctx context.Context, c *access.Caller, name string) error {
	err := store.ErrNotFound
	if c.MayOnHost(name, seeing...) {
		err = s.Registry.Check(ctx, name)
	}
	if errors.Is(err, store.ErrNotFound) {
		return status.Errorf(codes.NotFound, "there is no host %q that you may see", name)
	}
	return err
}

// CreateToken makes a join token.
func (s *Service) CreateToken(ctx context.Context, c *access.Caller, req *controllerv1.CreateTokenRequest) (*controllerv1.CreateTokenResponse, error) {
	if !c.MayOnHost(req.GetName(), access.Token) {
		return nil, denied(c, "enrol a host of that name")
	}
	life := cmp.Or(req.GetLife().AsDuration(), defaultTokenLife)
	if err := checkToken(req, life); err != nil {
		return nil, err
	}
	token, err := s.Registry.NewToken(ctx, store.Token{
		Name: req.GetName(), Address: req.GetAddress(), Via: req.GetVia(), Labels: req.GetLabels(), Replaces: req.GetReplace(),
	}, life)
	if errors.Is(err, registry.ErrLocation) {
		return nil, invalid("%v", err)
	}
	if errors.Is(err, store.ErrNameTaken) {
		return nil, status.Errorf(codes.AlreadyExists, "%v; if this machine takes its place, add --replace", err)
	}
	return &controllerv1.CreateTokenResponse{Token: token, Expires: timestamppb.New(time.Now().Add(life))}, err
}

func checkToken(req *controllerv1.CreateTokenRequest, life time.Duration) error {
	if err := identity.ValidateName(req.GetName()); err != nil {
		return invalid("%v", err)
	}
	if _, err := (home.Host{Name: req.GetName()}).At(home.Location{Address: req.GetAddress(), Via: new(req.GetVia())}); err != nil {
		return invalid("%v", err)
	}
	switch {
	case life < 0 || life > maxTokenLife:
		return invalid("a token may last for at most %s", maxTokenLife)
	case len(req.GetLabels()) > maxLabels:
		return invalid("a host may have at most %d labels", maxLabels)
	}
	label := regexp.MustCompile(`^[A-Za-z_]\w{0,62}=[\w.-]{0,63}$`)
	for key, value := range req.GetLabels() {
		if !label.MatchString(key + "=" + value) {
			return invalid("the label %q must be KEY=VALUE, each of at most 63 letters, digits and underscores; a value may hold dots and dashes too", key+"="+value)
		}
	}
	return nil
}

// Join enrols the host that calls from an address. Its token is all the credentials that it has.
func (s *Service) Join(ctx context.Context, from string, req *controllerv1.JoinRequest) ([]byte, error) {
	key, err := identity.RequestedKey(req.GetCertificateRequest())
	if err != nil {
		return nil, invalid("the certificate request: %v", err)
	}
	if req.GetPort() > 65535 {
		return nil, invalid("%d is no port", req.GetPort())
	}
	claimed := home.Host{Address: from, Port: int(req.GetPort()), Server: req.GetDialsOutTo()}
	bundle, err := s.Registry.Join(ctx, req.GetToken(), key, claimed)
	switch {
	case errors.Is(err, registry.ErrLocation):
		return nil, invalid("%v", err)
	case errors.Is(err, store.ErrNotFound):
		return nil, status.Error(codes.PermissionDenied, "the server knows no such token; make one with `drover token NAME`")
	case errors.Is(err, store.ErrTokenExpired), errors.Is(err, store.ErrTokenSpent):
		return nil, status.Errorf(codes.PermissionDenied, "%v; make another with `drover token NAME`", err)
	case errors.Is(err, store.ErrNameTaken):
		return nil, status.Errorf(codes.AlreadyExists, "%v; if this machine takes its place, use `drover token NAME --replace`", err)
	}
	return bundle, err
}
