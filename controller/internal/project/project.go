// Package project opens what the user wrote: the settings, the vaults and the inventory.
package project

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/content"
	"github.com/drover-project/drover/controller/internal/project/inventory"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/controller/internal/project/vault"
	"github.com/drover-project/drover/controller/internal/run/bridge"
)

// Options say what to open.
type Options struct {
	Config       *config.Config
	VaultSecrets []vault.Secret
	// Sources are the inventory that the user named, in place of the one in Config.
	Sources []string
	// Playbooks may have inventory plugins beside them.
	Playbooks []string
	// Enrolled takes the known hosts for the inventory. OrEnrolled does so only if there is no other.
	Enrolled, OrEnrolled bool
	// ExtraVars, if set, reads those of -e. It is called only for an inventory plugin.
	ExtraVars func(*source.Loader) (*value.Dict, error)
	// Limit is nil if there is none.
	Limit *string
	Known KnownHosts
	// Warn is kept, and called from any goroutine.
	Warn func(error)
}

// KnownHosts is the hosts that have been enrolled, here or with a server.
type KnownHosts struct {
	inventory.KnownHosts
	// Labels has each host's, by its name. Only a server gives labels.
	Labels map[string]map[string]string
	// Lab says that they are a lab's, and so the inventory of a run that names none.
	Lab bool
}

// Project is what a command needs before it reads a playbook.
type Project struct {
	Config    *config.Config
	Files     *source.Loader
	Inventory *inventory.Inventory
	// Inputs are the variables of a saved job's launch, and InputLimit the hosts that they pick, if any.
	Inputs     *value.Dict
	InputLimit string

	playbooks []string
	extraVars func(*source.Loader) (*value.Dict, error)
	warn      func(error)
}

// LoadConfig reads ansible.cfg and the environment.
func LoadConfig(warn func(error)) (*config.Config, error) {
	cwd, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("find the current folder: %w", err)
	}
	cfg, err := config.Load(os.Environ(), cwd)
	if err != nil {
		return nil, err
	}
	for _, warning := range cfg.Warnings {
		warn(warning)
	}
	return cfg, nil
}

// Open checks the settings, reads the inventory and sets its limit.
func Open(ctx context.Context, options Options) (*Project, error) {
	cfg := options.Config
	if err := cfg.Check(); err != nil {
		return nil, err
	}
	keyring := &vault.Keyring{MatchID: cfg.VaultIDMatch, Secrets: options.VaultSecrets}
	p := &Project{Config: cfg, playbooks: options.Playbooks, extraVars: options.ExtraVars}
	warn := options.Warn
	p.warn = func(err error) { warn(p.masked(err)) }
	options.Warn = p.warn
	p.Files = source.NewLoader(source.Options{Config: cfg, Keyring: keyring, Warn: p.warn})
	var err error
	p.Inventory, err = p.loadInventory(ctx, options)
	if err != nil {
		return nil, p.masked(err)
	}
	if options.Limit != nil {
		err = applyLimit(p.Inventory, *options.Limit)
	}
	return p, err
}

// masked hides the secrets in a message of the project's, which does not pass through the engine's events.
func (p *Project) masked(err error) error {
	if text := p.Files.Secrets().Mask(err.Error()); text != err.Error() {
		return errors.New(text)
	}
	return err
}

// NewBridge is for plugins that run outside a play.
func (p *Project) NewBridge() *bridge.Bridge {
	tell := func(text string) { p.warn(errors.New(text)) }
	finder := content.New(p.Config)
	finder.AddPlaybooks(p.playbooks)
	return bridge.New(bridge.Options{Config: p.Config, Content: finder, Files: p.Files, Warn: tell, Print: tell})
}
