package checkout

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/content"
)

// errInstall marks a failure that may pass, as when Galaxy is down.
var errInstall = errors.New("its requirements were not installed")

// install reads the files that AWX does. ansible-galaxy puts each role and collection where the project's ansible.cfg looks for it.
func install(ctx context.Context, cfg *config.Config) error {
	for _, folder := range []string{"", "roles", "collections"} {
		for _, name := range []string{"requirements.yml", "requirements.yaml"} {
			if err := installFrom(ctx, cfg, filepath.Join(folder, name)); err != nil {
				return fmt.Errorf("%w from %s: %w", errInstall, filepath.Join(folder, name), err)
			}
		}
	}
	return nil
}

func installFrom(ctx context.Context, cfg *config.Config, file string) error {
	if _, err := os.Stat(file); err != nil || content.RequiresNothing(file) {
		return nil
	}
	core, err := content.New(cfg).Core()
	if err != nil {
		return fmt.Errorf("%w; the server needs it for ansible-galaxy", err)
	}
	_, err = command(ctx, filepath.Join(core.BinDir, "ansible-galaxy"), "install", "-r", file)
	return err
}
