package cli

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/drover-project/drover/controller/internal/project/check"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/saved"
)

// checkSavedJobs checks each drover.yml among paths as a server would, and puts its jobs' playbooks in its place.
func checkSavedJobs(ctx context.Context, c *check.Checker, cfg *config.Config, paths []string) (playbooks []string) {
	for _, path := range paths {
		if !saved.IsFile(path) {
			playbooks = append(playbooks, path)
			continue
		}
		file, _, err := saved.Load(path)
		c.Error(err)
		if err != nil {
			continue
		}
		for _, job := range file.Jobs {
			_, err := job.HostChoices(ctx, cfg)
			c.Error(err)
			if playbook := filepath.Join(filepath.Dir(path), job.Playbook); !slices.Contains(playbooks, playbook) {
				playbooks = append(playbooks, playbook)
			}
		}
	}
	return playbooks
}
