package api

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/controller/internal/server/projects"
	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// The limits on a project's secrets.
const (
	maxSecret  = 64 << 10
	maxSecrets = 100
)

// SetSecret stores a secret without the space around it, as Ansible reads a password file.
func (s *Service) SetSecret(ctx context.Context, c *access.Caller, req *controllerv1.SetSecretRequest) error {
	config, err := s.managed(c, req.GetProject())
	if err != nil {
		return err
	}
	others, err := s.Store.Secrets(ctx, config.SecretScope())
	if err != nil {
		return err
	}
	name := req.GetName()
	others = slices.DeleteFunc(others, func(other *controllerv1.Secret) bool { return other.GetName() == name })
	value := bytes.TrimSpace(bytes.TrimPrefix(req.GetValue(), []byte("\ufeff")))
	switch nameErr := projects.CheckSecretName(name); {
	case nameErr != nil:
		return invalid("%v", nameErr)
	case len(value) == 0 || len(value) > maxSecret:
		return invalid("a secret must have from 1 byte to %d KiB", maxSecret>>10)
	case name == projects.DeployKey && !bytes.Contains(value, []byte("PRIVATE KEY-----")):
		return invalid("%s must be a private key for ssh, not the .pub file", name)
	case len(others) >= maxSecrets:
		return status.Errorf(codes.FailedPrecondition, "the project has %d secrets, which is the limit; delete some", maxSecrets)
	}
	if err := s.Store.SetSecret(ctx, config.SecretScope(), name, value, c.Name); err != nil {
		return err
	}
	return s.syncIfFetchedWith(ctx, config.Name, name)
}

// DeleteSecret removes a secret, also of a project that server.yml has no longer. Jobs that have been launched keep their vault passwords.
func (s *Service) DeleteSecret(ctx context.Context, c *access.Caller, project, name string) error {
	if _, err := s.Secrets(ctx, c, project); err != nil {
		return err
	}
	err := s.Store.DeleteSecret(ctx, project, name)
	if errors.Is(err, store.ErrNotFound) {
		return status.Errorf(codes.NotFound, "%s has no secret %.80q; `drover secrets list %[1]s` names them", project, name)
	} else if err != nil {
		return err
	}
	return s.syncIfFetchedWith(ctx, project, name)
}

// syncIfFetchedWith follows a change of a secret, so that the project's state soon tells whether it can be fetched now.
func (s *Service) syncIfFetchedWith(ctx context.Context, project, secret string) (err error) {
	if secret == projects.DeployKey || secret == projects.GitToken {
		_, err = s.Store.AskSync(ctx, project, false)
	}
	return err
}

// Secrets names a project's secrets, or those that it has left behind.
func (s *Service) Secrets(ctx context.Context, c *access.Caller, project string) ([]*controllerv1.Secret, error) {
	if err := checkManages(c, project); err != nil {
		return nil, err
	}
	config, exists := s.Projects.Config(project)
	secrets, err := s.Store.Secrets(ctx, store.SecretScope{Project: project, Repository: config.Git})
	if err == nil && !exists && len(secrets) == 0 {
		return nil, s.noSuchProject(c, project)
	}
	return secrets, err
}
