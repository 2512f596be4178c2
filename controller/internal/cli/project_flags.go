package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/content"
	"github.com/drover-project/drover/controller/internal/project/inventory"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/controller/internal/run/bridge"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/controller/internal/ui/report"
)

// projectFlags are the flags of each command that reads the user's inventory:
// -i, --limit and the vault passwords.
type projectFlags struct {
	vaultFlags
	sources []string
	limit   string
}

// project is what a command needs before it reads a playbook.
type project struct {
	Config    *config.Config
	Loader    *source.Loader
	Home      *home.Home
	Inventory *inventory.Inventory
}

func (f *projectFlags) add(flags *pflag.FlagSet) {
	flags.StringArrayVarP(&f.sources, "inventory", "i", nil,
		"an inventory `SOURCE`: a file, folder or script, or hosts with commas (default: the enrolled hosts)")
	flags.StringVarP(&f.limit, "limit", "l", "", "use only the hosts that also match this `PATTERN`; @FILE reads it from a file")
	addAlias(flags, "inventory-file", "inventory")
	f.vaultFlags.add(flags)
}

func warnOnStderr(err error) { report.PrintWarning(os.Stderr, err) }

// loadConfig reads ansible.cfg and the environment.
func loadConfig(warn func(error)) (*config.Config, error) {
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

// open reads the configuration, the vault passwords and the inventory, and sets
// the limit. It may prompt, so call it before opening the terminal. The project
// keeps warn, and calls it from any goroutine.
func (f *projectFlags) open(ctx context.Context, warn func(error)) (*project, error) {
	cfg, err := loadConfig(warn)
	if err != nil {
		return nil, err
	}
	if err := cfg.Check(); err != nil {
		return nil, err
	}
	keyring, err := readKeyring(ctx, cfg, f.identities(cfg), false, warn)
	if err != nil {
		return nil, err
	}
	p := &project{Config: cfg, Loader: source.NewLoader(source.Options{Config: cfg, Keyring: keyring, Warn: warn})}
	if p.Home, err = home.Open(home.Dir()); err != nil {
		return nil, err
	}
	if p.Inventory, err = f.loadInventory(ctx, p, warn); err != nil {
		return nil, err
	}
	return p, applyLimit(p.Inventory, f.limit)
}

// newBridge is for plugins that run outside a play.
func (p *project) newBridge(warn func(error)) *bridge.Bridge {
	tell := func(text string) { warn(errors.New(text)) }
	return bridge.New(bridge.Options{Config: p.Config, Content: content.New(p.Config), Files: p.Loader, Warn: tell, Print: tell})
}

func (f *projectFlags) loadInventory(ctx context.Context, p *project, warn func(error)) (*inventory.Inventory, error) {
	options := inventory.Options{Sources: f.sources, Known: p.Home, Config: p.Config, Loader: p.Loader, Warn: warn}
	options.Plugin = func(ctx context.Context, path string, earlier *value.Dict) (*value.Dict, error) {
		python := p.newBridge(warn)
		defer python.Close()
		return python.Inventory(ctx, path, earlier)
	}
	if len(f.sources) > 0 {
		return inventory.Load(ctx, options)
	}
	options.Sources = p.Config.Inventory
	if p.Config.IsSet("DEFAULT_HOST_LIST") {
		return inventory.Load(ctx, options)
	}
	// Ansible's packages install a default inventory that holds only comments.
	if _, err := os.Stat(options.Sources[0]); err == nil && !p.Home.IsLab() {
		if inv, err := inventory.Load(ctx, options); err != nil || len(inv.Hosts()) > 0 {
			return inv, err
		}
	}
	options.Sources = nil
	return inventory.Load(ctx, options)
}

func applyLimit(inv *inventory.Inventory, limit string) error {
	if err := inv.Limit(limit); err != nil || limit == "" || len(inv.Hosts()) == 0 {
		return err
	}
	hosts, err := inv.Match("all,localhost")
	if err == nil && len(hosts) == 0 {
		return errors.New("--limit leaves no host of the inventory; `drover inventory --graph` lists them")
	}
	return err
}
