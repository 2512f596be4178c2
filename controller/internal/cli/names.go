package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project"
	"github.com/drover-project/drover/controller/internal/project/content"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/py/shlex"
	"github.com/drover-project/drover/internal/version"
)

// ansibleNames gives the command that drover runs when it is started under one of Ansible's names.
var ansibleNames = map[string][]string{
	"ansible":           {"run", "--stream=false"}, // Scripts expect each host's output in one piece.
	"ansible-playbook":  {"play"},
	"ansible-inventory": {"inventory"},
	"ansible-vault":     {"vault"},
}

// actAs makes root stand in for the program that was started, if that is one of Ansible's. It returns root's arguments.
func actAs(root *cobra.Command, program string, args []string) []string {
	command, isAnsible := ansibleNames[filepath.Base(program)]
	if !isAnsible {
		return args
	}
	cobra.AddTemplateFunc("ansibleVersion", func() (string, error) { return ansibleVersion(program) })
	for _, cmd := range root.Commands() {
		cmd.SetVersionTemplate("{{ansibleVersion}}")
	}
	return slices.Concat(command, args)
}

// ansibleVersion has the form that tools parse, and names the release that Drover follows.
func ansibleVersion(program string) (string, error) {
	cfg, err := project.LoadConfig(warnOnStderr)
	if err != nil {
		return "", err
	}
	lines := []string{
		fmt.Sprintf("%s [core %s]", filepath.Base(program), version.Ansible),
		"config file = " + cmp.Or(cfg.File, "None"),
		"configured module search path = " + value.Repr(value.ListOf(cfg.ModulePath)),
	}
	if core, err := content.New(cfg).Core(); err == nil {
		lines = append(lines, "ansible python module location = "+core.Dir)
	}
	location, _ := exec.LookPath(program)
	lines = append(lines,
		"ansible collection location = "+strings.Join(cfg.CollectionsPath, ":"),
		"executable location = "+cmp.Or(location, program),
		"drover version = "+version.String())
	return strings.Join(lines, "\n  ") + "\n", nil
}

func linksCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "links FOLDER",
		Short: "Make links with Ansible's names, for tools that run ansible-playbook",
		Long: `Make a folder of links to drover, named ansible, ansible-playbook, ansible-inventory
and ansible-vault. Started through one, drover acts as that program.

It prints the shell command that puts the folder first on PATH. Keep Ansible further
along, for ansible-galaxy and for modules and plugins that are written in Python.`,
		Example: `  drover links ~/.drover-links
  eval "$(drover links ~/.drover-links)" && molecule test`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := filepath.Abs(args[0])
			if err != nil {
				return err
			}
			if err := makeLinks(dir); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "export PATH=%s:\"$PATH\"\n", shlex.Quote(dir))
			return err
		},
	}
}

// makeLinks changes nothing if any of the names is taken by something other than a link to a drover.
func makeLinks(dir string) error {
	if strings.ContainsRune(dir, os.PathListSeparator) {
		return fmt.Errorf("%s can't be on PATH, since its name has a colon; choose another folder", dir)
	}
	// The name on PATH, unlike the file behind it, stays the same through an upgrade.
	program, err := exec.LookPath(os.Args[0])
	if err == nil {
		program, err = filepath.Abs(program)
	}
	if err != nil {
		return err
	}
	var missing []string
	for _, name := range slices.Sorted(maps.Keys(ansibleNames)) {
		path := filepath.Join(dir, name)
		target, err := os.Readlink(path)
		switch {
		case target == program:
		case errors.Is(err, fs.ErrNotExist), filepath.Base(target) == "drover":
			missing = append(missing, path)
		default:
			return diag.Errorf(diag.Pos{}, "%s is in the way, and is no link to drover", path).
				WithHint("name a new folder, so that Ansible stays whole")
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, path := range missing {
		_ = os.Remove(path) // It is absent, or leads to another drover.
		if err := os.Symlink(program, path); err != nil {
			return err
		}
	}
	return nil
}
