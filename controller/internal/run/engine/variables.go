package engine

import (
	"cmp"
	"fmt"
	"os/exec"
	"strconv"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/content"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/controller/internal/run/vars"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/version"
)

// runVariables is the magic variables that hold for the whole run.
func (e *Engine) runVariables() *value.Dict {
	settings := e.deps.Config
	release := value.DictOf("string", version.Ansible, "full", version.Ansible)
	for i, part := range strings.Split(version.Ansible, ".") {
		n, _ := strconv.Atoi(part)
		release.Set([]string{"major", "minor", "revision"}[i], n)
	}
	tags := settings.Tags
	if len(tags) == 0 {
		tags = []string{"all"}
	}
	var configFile value.Value
	if settings.File != "" {
		configFile = settings.File
	}
	const ansibleForks = 5 // Playbooks divide by it, so it can't be 0.
	magic := value.DictOf(
		"ansible_playbook_python", controllerPython{e.Content}, "ansible_config_file", configFile, "ansible_version", release,
		"ansible_check_mode", e.options.Check, "ansible_diff_mode", settings.Diff,
		"ansible_forks", cmp.Or(settings.Forks, ansibleForks), "ansible_verbosity", settings.Verbosity,
		"ansible_inventory_sources", value.ListOf(e.deps.Inventory.Sources()),
		"ansible_run_tags", value.ListOf(tags), "ansible_skip_tags", value.ListOf(settings.SkipTags),
		"drover_version", version.String(),
	)
	if e.options.Limit != "" {
		magic.Set("ansible_limit", e.options.Limit)
	}
	return value.Freeze(magic)
}

// controllerPython is looked for only if a playbook asks for it.
type controllerPython struct{ content *content.Finder }

func (p controllerPython) Force() (value.Value, error) {
	if core, err := p.content.Core(); err == nil {
		return core.Python, nil
	}
	path, _ := exec.LookPath("python3")
	return cmp.Or(path, "python3"), nil
}

// ExtraVars reads each -e as it was typed.
func ExtraVars(files *source.Loader, texts []string) ([]vars.Layer, error) {
	layers := make([]vars.Layer, len(texts))
	for i, text := range texts {
		given, err := readExtraVars(files, text, fmt.Sprintf("--extra-vars #%d", i+1))
		if err != nil {
			return nil, err
		}
		files.Secrets().AddPasswords(given)
		layers[i] = vars.Layer{Label: "extra vars", Vars: value.Freeze(given)}
	}
	return layers, nil
}

// ExtraVarsReader returns a function that reads them all into one Dict.
func ExtraVarsReader(texts []string) func(*source.Loader) (*value.Dict, error) {
	return func(files *source.Loader) (*value.Dict, error) {
		layers, err := ExtraVars(files, texts)
		return joined(layers), err
	}
}

func joined(layers []vars.Layer) *value.Dict {
	all := value.NewDict(0)
	for _, layer := range layers {
		all.Update(layer.Vars)
	}
	return all
}

func readExtraVars(files *source.Loader, text, name string) (*value.Dict, error) {
	pos := diag.Pos{File: name}
	switch trimmed := strings.TrimSpace(text); {
	case trimmed == "":
		return nil, nil
	case trimmed[0] == '@':
		return files.VarsFile(source.ExpandUser(trimmed[1:]))
	case trimmed[0] == '/' || trimmed[0] == '.':
		return nil, diag.Errorf(pos, "this looks like the name of a file").WithHint("put @ in front of it: -e @%s", trimmed)
	case trimmed[0] != '{' && trimmed[0] != '[':
		return playbook.KeyValues(text, pos)
	}
	parsed, err := files.Parser().Parse([]byte(text), name)
	given, isDict := parsed.(*value.Dict)
	if err == nil && !isDict {
		return nil, diag.Errorf(pos, "variables must be a dict, but this is a %s", value.TypeName(parsed))
	}
	return given, err
}
