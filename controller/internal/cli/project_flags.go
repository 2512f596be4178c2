package cli

import (
	"context"
	"os"

	"github.com/spf13/pflag"

	"github.com/drover-project/drover/controller/internal/project"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/vault"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/controller/internal/ui/report"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// projectFlags are the flags of each command that reads the user's inventory:
// -i, --limit and the vault passwords.
type projectFlags struct {
	vaultFlags
	sources   []string
	enrolled  bool
	limit     string
	limitFlag *pflag.Flag
	// orEnrolled takes the enrolled hosts if there is no inventory, for a command that runs no task.
	orEnrolled bool
}

// openedProject is a project with the hosts that are enrolled here.
type openedProject struct {
	*project.Project
	Home *home.Home
}

func (f *projectFlags) add(flags *pflag.FlagSet) {
	flags.StringArrayVarP(&f.sources, "inventory", "i", nil, "an inventory `SOURCE`: a file, folder or script, or hosts with commas")
	flags.BoolVar(&f.enrolled, "enrolled", false, "take every enrolled host for the inventory")
	flags.StringVarP(&f.limit, "limit", "l", "", "use only the hosts that also match this `PATTERN`; @FILE reads it from a file")
	f.limitFlag = flags.Lookup("limit")
	addAlias(flags, "inventory-file", "inventory")
	f.vaultFlags.add(flags)
}

// givenLimit tells an empty --limit, which is refused, from none.
func (f *projectFlags) givenLimit() *string {
	if f.limitFlag == nil || !f.limitFlag.Changed {
		return nil
	}
	return &f.limit
}

func warnOnStderr(err error) { report.PrintWarning(os.Stderr, err) }

// readSettings reads ansible.cfg and the vault passwords, for which it may prompt.
func (f *projectFlags) readSettings(ctx context.Context, warn func(error)) (*config.Config, []vault.Secret, error) {
	cfg, err := project.LoadConfig(warn)
	if err != nil {
		return nil, nil, err
	}
	if err := cfg.Check(); err != nil {
		return nil, nil, err
	}
	keyring, err := readKeyring(ctx, cfg, f.identities(cfg), false, warn)
	if err != nil {
		return nil, nil, err
	}
	return cfg, keyring.Secrets, nil
}

// open may prompt, so call it before opening the terminal. The project keeps warn, and calls it from any goroutine.
func (f *projectFlags) open(ctx context.Context, warn func(error), extraVars ...string) (*openedProject, error) {
	cfg, secrets, err := f.readSettings(ctx, warn)
	if err != nil {
		return nil, err
	}
	known, err := home.Open(home.Dir())
	if err != nil {
		return nil, err
	}
	p, err := project.Open(ctx, project.Options{
		Config: cfg, VaultSecrets: secrets, Sources: f.sources, Enrolled: f.enrolled, OrEnrolled: f.orEnrolled, Limit: f.givenLimit(),
		Known: project.KnownHosts{KnownHosts: known, Lab: known.IsLab()}, Warn: warn, ExtraVars: engine.ExtraVarsReader(extraVars),
	})
	return &openedProject{Project: p, Home: known}, err
}

func engineDeps(p *project.Project, events func(*eventsv1.Event)) engine.Deps {
	return engine.Deps{Config: p.Config, Files: p.Files, Inventory: p.Inventory, Events: events}
}
