package projects

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/project/saved"
	"github.com/drover-project/drover/controller/internal/server/store"
	"github.com/drover-project/drover/internal/diag"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// The names of a project's secrets.
const (
	DeployKey = "deploy-key"
	GitToken  = "git-token"
	Webhook   = "webhook"
	// Vault is the default vault password. That of a vault id has a dot and the id after it.
	Vault = "vault"
)

// CheckSecretName refuses a name that nothing would ever read.
func CheckSecretName(name string) error {
	known := []string{Vault, DeployKey, GitToken, Webhook}
	if _, isVault := vaultID(name); isVault || slices.Contains(known, name) {
		return saved.CheckName(name)
	}
	hint := cmp.Or(diag.DidYouMean(name, known), "keep a playbook's own secrets in a vault file")
	return fmt.Errorf("a secret is named %s.ID or one of %s, not %.80q; %s", Vault, strings.Join(known, ", "), name, hint)
}

func vaultID(secret string) (id string, ok bool) {
	if secret == Vault {
		return "default", true
	}
	id, ok = strings.CutPrefix(secret, Vault+".")
	return id, ok && id != ""
}

// SecretScope is that of the project as server.yml has it now.
func (c Config) SecretScope() store.SecretScope {
	return store.SecretScope{Project: c.Name, Repository: c.Git}
}

// secret is nil if the project has none of that name.
func (p *Projects) secret(ctx context.Context, config Config, name string) ([]byte, error) {
	value, err := p.Store.Secret(ctx, config.SecretScope(), name)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil, nil
	case errors.Is(err, store.ErrOtherRepository):
		return nil, fmt.Errorf("the secret %s/%s %w; set it again or delete it with `drover secrets`, or put the old address back in server.yml",
			config.Name, name, err)
	}
	return value, err
}

// VaultPasswords gives the only secrets that a project's jobs get.
func (p *Projects) VaultPasswords(ctx context.Context, config Config) (passwords []*controllerv1.VaultPassword, err error) {
	secrets, err := p.Store.Secrets(ctx, config.SecretScope())
	if err != nil {
		return nil, err
	}
	for _, secret := range secrets {
		id, isVault := vaultID(secret.GetName())
		if !isVault {
			continue
		}
		password, err := p.secret(ctx, config, secret.GetName())
		if err != nil {
			return nil, err
		}
		if password != nil { // Else it has just been deleted.
			passwords = append(passwords, &controllerv1.VaultPassword{Id: id, Password: password})
		}
	}
	return passwords, nil
}
