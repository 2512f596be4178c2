package content

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Core is an installed ansible-core.
type Core struct {
	Version string
	Python  string // The interpreter that can import it.
	Dir     string // The ansible package.
	BinDir  string // Where ansible-playbook and its siblings are.
	// Sites is the folders of that Python's packages, which may hold collections.
	Sites []string
}

// ErrNoCore marks the failure to find ansible-core.
var ErrNoCore = errors.New("ansible-core was not found")

// Core returns the ansible-core that DROVER_ANSIBLE names, or else the one on PATH.
func (f *Finder) Core() (*Core, error) { return f.core() }

func findCore(configured string) (*Core, error) {
	program, err := realProgram(cmp.Or(configured, "ansible-playbook"))
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoCore, err)
	}
	core := &Core{BinDir: filepath.Dir(program), Python: interpreterOf(program)}
	core.Sites = sitesOf(filepath.Dir(core.BinDir), core.Python)
	for _, site := range core.Sites {
		release, err := os.ReadFile(filepath.Join(site, "ansible", "release.py"))
		if err != nil {
			continue
		}
		if version := regexp.MustCompile(`__version__ = ['"](.+?)['"]`).FindSubmatch(release); version != nil {
			core.Dir, core.Version = filepath.Join(site, "ansible"), string(version[1])
			return core, nil
		}
	}
	return nil, fmt.Errorf("%w: %s has no ansible package beside it, so it may be a wrapper", ErrNoCore, program)
}

// realProgram finds a program's file as a shell would, but passes over drover, which may stand under Ansible's names.
func realProgram(name string) (string, error) {
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		candidates = nil
		for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
			if filepath.IsAbs(dir) {
				candidates = append(candidates, filepath.Join(dir, name))
			}
		}
	}
	failure := error(&exec.Error{Name: name, Err: exec.ErrNotFound})
	for _, candidate := range candidates {
		program, err := exec.LookPath(candidate)
		if err == nil {
			program, err = filepath.EvalSymlinks(program)
		}
		switch {
		case err == nil && !isDrover(program):
			return program, nil
		case err == nil:
			failure = fmt.Errorf("%s is drover itself", candidate)
		case candidate == name:
			failure = err
		}
	}
	return "", failure
}

func isDrover(program string) bool {
	own, _ := os.Executable()
	ownInfo, _ := os.Stat(own)
	info, _ := os.Stat(program)
	return filepath.Base(program) == "drover" || os.SameFile(info, ownInfo)
}

// interpreterOf reads the Python that an entry script names in its first lines.
func interpreterOf(script string) string {
	beside := filepath.Join(filepath.Dir(script), "python3")
	file, err := os.Open(script)
	if err != nil {
		return beside
	}
	defer func() { _ = file.Close() }()
	head, _ := io.ReadAll(io.LimitReader(file, 1024))
	// pip puts a path that is too long for #! in a line of shell below it.
	named := regexp.MustCompile(`(?m)^(?:#! *(?:/usr/bin/env +)?|'''exec' "?)((?:/[^"\n]*/)?python[0-9.]*)`).FindSubmatch(head)
	if named == nil {
		return beside
	}
	python, err := exec.LookPath(string(named[1]))
	if err != nil {
		return beside
	}
	return python
}

// sitesOf lists where packages are installed for a script under prefix that python runs.
func sitesOf(prefix, python string) []string {
	prefixes := []string{prefix, filepath.Dir(filepath.Dir(python))}
	if strings.HasPrefix(python, "/usr/") {
		home, _ := os.UserHomeDir()
		prefixes = slices.Insert(prefixes, 1, filepath.Join(home, ".local"), "/usr/local")
	}
	var sites []string
	for _, root := range prefixes {
		found, _ := filepath.Glob(filepath.Join(root, "lib*", "python3*", "*-packages"))
		for _, site := range found {
			if site, err := filepath.EvalSymlinks(site); err == nil && !slices.Contains(sites, site) {
				sites = append(sites, site)
			}
		}
	}
	return sites
}
