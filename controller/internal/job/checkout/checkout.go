// Package checkout fetches a project and installs its requirements. It runs git and
// ansible-galaxy on what others have written, so only a confined process may call it.
package checkout

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/controller/internal/project"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/saved"
	"github.com/drover-project/drover/internal/diag"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// Fetch fetches into the working folder, which is empty, and installs below that or $HOME.
// The revision's files have their paths on this machine.
func Fetch(ctx context.Context, sync *controllerv1.Sync) *controllerv1.Synced {
	repo := repository{sync}
	commit, committed, err := repo.fetch(ctx)
	if err != nil {
		return &controllerv1.Synced{Problem: "the repository " + sync.GetGit() + " can't be fetched: " + repo.hideToken(err.Error())}
	}
	synced := &controllerv1.Synced{Commit: commit}
	if committed.IsZero() {
		return synced
	}
	revision, err := prepare(ctx, committed)
	if err != nil {
		synced.Problem = repo.hideToken(describe(err))
		synced.Passing = errors.Is(err, errInstall)
		return synced
	}
	revision.Commit = commit
	synced.Revision = revision
	return synced
}

func prepare(ctx context.Context, committed time.Time) (*controllerv1.Revision, error) {
	file, declarations, err := saved.Load(saved.FileName)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("it has no " + saved.FileName + " at its top")
	} else if err != nil {
		return nil, err
	}
	cfg, err := project.LoadConfig(func(error) {})
	if err != nil {
		return nil, err
	}
	revision := &controllerv1.Revision{Declarations: declarations}
	revision.HostChoices, err = hostChoices(ctx, file, cfg)
	if err != nil {
		return nil, err
	}
	if err := install(ctx, cfg); err != nil {
		return nil, err
	}
	revision.Files, err = collect(cfg, committed)
	return revision, err
}

func hostChoices(ctx context.Context, file *saved.File, cfg *config.Config) (all []*controllerv1.HostChoices, err error) {
	for _, job := range file.Jobs {
		choices, err := job.HostChoices(ctx, cfg)
		if err != nil {
			return nil, err
		}
		all = append(all, choices...)
	}
	return all, nil
}

// collect gives every file the commit's time, so that fetching it again gives the same list.
func collect(cfg *config.Config, committed time.Time) ([]*controllerv1.File, error) {
	dir, dirErr := os.Getwd()
	home, homeErr := os.UserHomeDir()
	if err := errors.Join(dirErr, homeErr); err != nil {
		return nil, err
	}
	installed := slices.DeleteFunc(slices.Concat(cfg.RolesPath, cfg.CollectionsPath), func(path string) bool {
		return !bundle.Within(filepath.Clean(path), home)
	})
	files, err := bundle.Collect(bundle.Selection{Paths: append(installed, dir)})
	files = slices.DeleteFunc(files, func(file *controllerv1.File) bool {
		return !bundle.Within(string(file.GetPath()), dir) && !bundle.Within(string(file.GetPath()), home)
	})
	for _, file := range files {
		file.Modified = committed.UnixNano()
	}
	return files, err
}

// describe gives a line for each fault, with its hint.
func describe(err error) string {
	if joined, ok := err.(interface{ Unwrap() []error }); ok && !errors.Is(err, errInstall) {
		var lines []string
		for _, fault := range joined.Unwrap() {
			lines = append(lines, describe(fault))
		}
		return strings.Join(lines, "\n")
	}
	if placed, ok := errors.AsType[*diag.Error](err); ok && placed.Hint != "" {
		return err.Error() + "; " + placed.Hint
	}
	return err.Error()
}
