package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/drover-project/drover/controller/internal/server"
	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/controller/internal/server/projects"
)

// addLabProject commits a folder, as it is now, to a new repository in the lab's home. The folder gets no file.
func addLabProject(settings *server.Config, folder, labHome string) error {
	labHome, err := filepath.EvalSymlinks(labHome) // A root server follows no link to a private repository.
	if err != nil {
		return err
	}
	repo := filepath.Join(labHome, "project.git")
	all := []string{"*"}
	project := projects.Config{Name: filepath.Base(folder), Git: repo, Poll: "off", Reach: access.Reach{Hosts: all, Users: all}}
	if _, err := os.Stat(folder); err != nil {
		return err
	}
	inFolder := []string{"--git-dir", repo, "--work-tree", folder, "-c", "user.name=lab", "-c", "user.email=lab@localhost"}
	for _, args := range [][]string{
		{"init", "--quiet", "--bare", "--template=", repo},
		slices.Concat(inFolder, []string{"add", "--all"}),
		slices.Concat(inFolder, []string{"commit", "--quiet", "--no-verify", "--no-gpg-sign", "--message", "The folder as it is"}),
	} {
		git := exec.Command("git", args...)
		git.Dir = folder
		if said, err := git.CombinedOutput(); err != nil {
			return fmt.Errorf("run git: %w\n%s", err, said)
		}
	}
	settings.Projects = append(settings.Projects, project)
	return project.Validate(settings.Projects)
}
