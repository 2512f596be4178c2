// Package pip holds the module for Python's packages.
package pip

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/py/shlex"
	"github.com/drover-project/drover/plugins/packages/tool"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/sdk/fileops"
	"github.com/drover-project/drover/plugins/spec"
)

// Module is the pip module.
func Module() sdk.Module {
	return sdk.DefineChecked("pip", func(ctx context.Context, t *sdk.Task, args spec.Pip) (sdk.Result, error) {
		p := &pip{Pip: args, task: t, venv: string(args.Virtualenv)}
		err := p.run(ctx)
		return p.result, err
	})
}

// pip is one run of the module.
type pip struct {
	spec.Pip
	task           *sdk.Task
	venv           string
	names, program []string
	result         sdk.Result
}

func (p *pip) run(ctx context.Context) (err error) {
	if err := p.readNames(); err != nil {
		return err
	}
	if p.Umask != "" {
		mask, err := strconv.ParseUint(p.Umask, 8, 9)
		if err != nil {
			return errors.New("umask must be an octal integer")
		}
		defer unix.Umask(unix.Umask(int(mask)))
	}
	if p.venv != "" && !filepath.IsAbs(p.venv) {
		if p.venv, err = filepath.Abs(filepath.Join(string(p.Chdir), p.venv)); err != nil {
			return err
		}
	}
	if p.venv != "" && !fileops.Exists(filepath.Join(p.venv, "bin", "activate")) {
		if p.result.Changed = true; p.task.CheckMode() {
			return nil
		}
		if err := p.makeVenv(ctx); err != nil {
			p.result.Changed = false
			return err
		}
	}
	if len(p.names) == 0 && p.Requirements == "" {
		p.task.Warn("No valid name or requirements file found.")
		return nil
	}
	if p.program, err = p.findPip(); err != nil {
		return err
	}
	if p.task.CheckMode() {
		return p.foresee(ctx)
	}
	return p.apply(ctx)
}

func (p *pip) readNames() error {
	p.names = joinLimits(p.Name)
	if p.Version == "" {
		return nil
	}
	switch {
	case p.State == "latest":
		return errors.New("version is incompatible with state=latest")
	case len(p.names) != 1:
		return errors.New("version needs exactly one package in name; write each package's version with its name")
	case strings.ContainsAny(p.names[0], "<>="):
		return errors.New("version conflicts with the version in name; give only one of them")
	case strings.IndexAny(p.Version, "<>=!~") == 0:
		p.names[0] += p.Version
	default:
		p.names[0] += "==" + p.Version
	}
	return nil
}

func (p *pip) command(argv ...string) sdk.Command {
	env := tool.Env(tool.Flags(map[string]bool{
		"PIP_BREAK_SYSTEM_PACKAGES=1":                                        p.BreakSystemPackages,
		"PATH=" + filepath.Join(p.venv, "bin") + ":" + p.task.Getenv("PATH"): p.venv != "",
	})...)
	return sdk.Command{Argv: argv, Env: env, Dir: cmp.Or(string(p.Chdir), os.TempDir())}
}

// change runs a command whose output belongs in the result.
func (p *pip) change(ctx context.Context, argv []string) (stdout []byte, _ error) {
	exit, err := tool.Transact(ctx, p.task, p.command(argv...))
	if p.result.HasOutput = true; err == nil && exit.Code != 0 {
		err = sdk.Fail(fmt.Sprintf("stdout: %s\n:stderr: %s", exit.Stdout, exit.Stderr), "cmd", argv)
	}
	return exit.Stdout, err
}

func (p *pip) makeVenv(ctx context.Context) error {
	argv, err := shlex.Split(string(p.VenvCommand))
	if err != nil || len(argv) == 0 {
		return fmt.Errorf("virtualenv_command is not a command: %q", p.VenvCommand)
	}
	if argv[0], err = p.task.LookPath(argv[0]); err != nil {
		return fmt.Errorf("make the environment: %w; install it, or set virtualenv_command to python3 -m venv", err)
	}
	ownPython := slices.Contains(argv, "venv") || strings.HasSuffix(argv[0], "pyvenv")
	if ownPython && p.VenvPython != "" {
		return errors.New("virtualenv_python should not be used when using the venv module or pyvenv as virtualenv_command")
	}
	python := cmp.Or(p.VenvPython, p.Python)
	_, err = p.change(ctx, slices.Concat(argv, tool.Flags(map[string]bool{
		"--system-site-packages": p.SitePackages, "-p" + python: !ownPython && python != "",
	}), []string{p.venv}))
	return err
}

func (p *pip) findPip() ([]string, error) {
	candidates := []string{"pip3", "pip"}
	switch {
	case p.Executable != "":
		candidates = []string{string(p.Executable)}
	case p.venv != "":
		candidates = []string{filepath.Join(p.venv, "bin", "pip3"), filepath.Join(p.venv, "bin", "pip")}
	case p.Python != "":
		return append(strings.Fields(p.Python), "-m", "pip.__main__"), nil
	}
	for _, name := range candidates {
		if path, err := p.task.LookPath(name); err == nil && fileops.Exists(path) {
			return []string{path}, nil
		}
	}
	return nil, fmt.Errorf("Unable to find any of %s to use.  pip needs to be installed.", strings.Join(candidates, ", ")) //nolint:staticcheck // Ansible's wording.
}

// requirements returns the task's packages, if they alone say what it does.
func (p *pip) requirements() (requirements []requirement) {
	if p.ExtraArgs != "" || p.Editable || p.State != "present" && p.State != "absent" {
		return nil
	}
	for _, name := range p.names {
		r, ok := parseRequirement(name)
		if !ok {
			return nil
		}
		requirements = append(requirements, r)
	}
	return requirements
}

func (p *pip) list(ctx context.Context) (argv []string, _ sdk.Exit, _ error) {
	argv = slices.Concat(p.program, []string{"list", "--format=freeze"})
	exit, err := p.task.Run(ctx, p.command(argv...))
	return argv, exit, cmp.Or(err, exit.Err("pip"))
}

func (p *pip) foresee(ctx context.Context) error {
	requirements := p.requirements()
	if p.result.Changed = requirements == nil; p.result.Changed {
		return nil
	}
	argv, exit, err := p.list(ctx)
	versions := map[string]string{}
	for line := range strings.FieldsSeq(string(exit.Stdout)) {
		name, version, _ := strings.Cut(line, "==")
		versions[canonical(name)] = version
	}
	p.result.Changed = err == nil && slices.ContainsFunc(requirements, func(r requirement) bool {
		version, installed := versions[r.name]
		if p.State == "absent" {
			return installed
		}
		return !installed || !allows(r.limits, version)
	})
	p.result.Values = sdk.NewValues("cmd", strings.Join(argv, " "), "stdout", exit.Stdout, "stderr", exit.Stderr)
	return err
}

// settled reports whether an environment's files show that pip would find nothing to do.
func (p *pip) settled() bool {
	requirements := p.requirements()
	if p.venv == "" || requirements == nil || p.task.Getenv("PYTHONPATH") != "" {
		return false
	}
	s := readSite(p.venv)
	return s != nil && !slices.ContainsFunc(requirements, func(r requirement) bool {
		if p.State == "absent" {
			return s.folders[r.name] != ""
		}
		return !s.satisfies(r)
	})
}

func (p *pip) argv() ([]string, error) {
	extra, err := shlex.Split(p.ExtraArgs)
	if err != nil {
		return nil, fmt.Errorf("extra_args: %w", err)
	}
	argv := slices.Concat(p.program, map[string][]string{
		"present": {"install"}, "latest": {"install", "-U"}, "forcereinstall": {"install", "-U", "--force-reinstall"}, "absent": {"uninstall", "-y"},
	}[p.State], extra)
	for _, name := range p.names {
		if p.Editable && p.State != "absent" && argv[len(argv)-1] != "-e" {
			argv = append(argv, "-e")
		}
		argv = append(argv, name)
	}
	if p.Requirements != "" {
		argv = append(argv, "-r", p.Requirements)
	}
	return argv, nil
}

func (p *pip) apply(ctx context.Context) error {
	argv, err := p.argv()
	if err != nil {
		return err
	}
	orNull := func(text string) any { return map[bool]any{true: text}[text != ""] }
	values := sdk.NewValues("cmd", argv, "name", nil, "version", orNull(p.Version), "state", p.State,
		"requirements", orNull(p.Requirements), "virtualenv", orNull(p.venv))
	if p.Name != nil {
		values.Set("name", p.Name)
	}
	if p.settled() {
		p.result.Values, p.result.HasOutput = values, true
		return nil
	}
	if err := p.task.BeginChange(); err != nil {
		return err
	}
	// pip installs a checkout anew each time, and with -q says nothing, so then only the list tells.
	compare := p.State != "forcereinstall" && (p.Requirements != "" || slices.ContainsFunc(argv[len(p.program):], func(arg string) bool {
		return strings.HasPrefix(arg, "-q") || arg == "--quiet" || slices.Contains([]string{"git", "hg", "svn", "bzr"}, strings.Split(arg, "+")[0]) && tool.IsURL(arg)
	}))
	var before sdk.Exit
	if compare {
		if _, before, err = p.list(ctx); err != nil {
			return err
		}
	}
	stdout, err := p.change(ctx, argv)
	if err != nil {
		return err
	}
	changed := p.State == "forcereinstall" || bytes.Contains(stdout, []byte("Successfully installed")) || bytes.Contains(stdout, []byte("Successfully uninstalled"))
	if compare {
		_, after, err := p.list(ctx)
		if changed = !bytes.Equal(before.Stdout, after.Stdout); err != nil {
			return err
		}
	}
	p.result.Values, p.result.Changed = values, p.result.Changed || changed
	return nil
}
