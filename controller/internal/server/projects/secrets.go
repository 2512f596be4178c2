package projects

import (
	"context"
	"errors"
	"strings"

	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// The names of the secrets that a project uses by itself.
const (
	DeployKey = "deploy-key"
	GitToken  = "git-token"
	Webhook   = "webhook"
	// Vault is the default vault password. That of a vault id has a dot and the id after it.
	Vault = "vault"
)

func (p *Projects) optionalSecret(ctx context.Context, project, name string) ([]byte, error) {
	value, err := p.Store.Secret(ctx, project, name)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	return value, err
}

// VaultPasswords gives the only secrets that a project's jobs get.
func (p *Projects) VaultPasswords(ctx context.Context, project string) (passwords []*controllerv1.VaultPassword, err error) {
	secrets, err := p.Store.Secrets(ctx, project)
	if err != nil {
		return nil, err
	}
	for _, secret := range secrets {
		kind, id, labelled := strings.Cut(secret.GetName(), ".")
		if kind != Vault {
			continue
		}
		if !labelled {
			id = "default"
		}
		password, err := p.Store.Secret(ctx, project, secret.GetName())
		if err != nil {
			return nil, err
		}
		passwords = append(passwords, &controllerv1.VaultPassword{Id: id, Password: password})
	}
	return passwords, nil
}
