package inventory

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/charset"
	"github.com/drover-project/drover/internal/diag"
)

// notInventory marks a fault that suggests a file of some other kind.
type notInventory struct{ error }

func (e notInventory) Unwrap() error { return e.error }

// reader adds one source to the inventory.
type reader struct {
	*Inventory
	path   string
	origin *value.Dict
}

func (inv *Inventory) readerOf(path string) reader {
	return reader{inv, path, value.Freeze(value.DictOf("inventory_file", path, "inventory_dir", filepath.Dir(path)))}
}

// loadFile gives a file to the first that takes it, of the plugins and formats in enable_plugins.
func (inv *Inventory) loadFile(ctx context.Context, path string, info fs.FileInfo) error {
	r := inv.readerOf(path)
	plugins := inv.pluginsBefore("")
	if len(plugins) == 0 {
		return r.native(ctx, info)
	}
	first := inv.pluginsBefore(r.format(info))
	refusal := r.offer(ctx, first)
	if refusal == nil {
		return nil
	}
	before := inv.version
	err := r.native(ctx, info)
	if err == nil || inv.version != before {
		return err
	}
	if len(first) < len(plugins) {
		refusal = r.offer(ctx, plugins[len(first):])
	}
	if errors.Is(refusal, errNotTaken) {
		return err
	}
	return refusal
}

// format names the built-in format that a file has.
func (r reader) format(info fs.FileInfo) string {
	data, _ := r.options.Loader.Source(r.path) // Whatever reads it will report a fault.
	if info.Mode()&0o111 != 0 && bytes.HasPrefix(data, []byte("#!")) {
		return "script"
	}
	format := r.textFormat(charset.UTF8(data))
	if format == "yaml" {
		v, _ := r.options.Loader.YAML(r.path)
		if top, _ := v.(*value.Dict); value.Truth(top.Value("plugin")) {
			return "auto"
		}
	}
	return format
}

func (r reader) textFormat(data []byte) string {
	extension := strings.ToLower(filepath.Ext(r.path))
	switch {
	case extension == ".toml" && r.enabled("toml"):
		return "toml"
	case (extension == "" || slices.Contains(r.options.Config.YAMLExtensions, extension)) && startsAsYAML(data):
		return "yaml"
	}
	return "ini"
}

func (r reader) native(ctx context.Context, info fs.FileInfo) error {
	if info.Mode().IsRegular() && info.Mode()&0o111 != 0 && r.enabled("script") {
		// Plain files often have the x bit too, as on a share from Windows.
		if err := r.script(ctx); !errors.Is(err, syscall.ENOEXEC) && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	data, err := r.options.Loader.Source(r.path)
	if err != nil {
		return err
	}
	err = r.parse(ctx, charset.UTF8(data))
	if foreign, ok := errors.AsType[notInventory](err); ok {
		return notInventory{r.options.Loader.Conceal(foreign.error)}
	}
	return r.options.Loader.Conceal(err)
}

// keepSecret hears of each variable's value, which is a secret if the source is a vault.
func (r reader) keepSecret(v value.Value) {
	if secrets := r.options.Loader.Secrets(); secrets.HasFile(r.path) {
		secrets.AddValue(v)
	}
}

func (r reader) parse(ctx context.Context, data []byte) error {
	switch r.textFormat(data) {
	case "toml":
		return r.toml(string(data))
	case "yaml":
		return r.yamlFile(ctx)
	}
	if !r.enabled("ini") {
		return r.disabled("ini")
	}
	return r.ini(string(data))
}

var yamlStart = lazyRegexp(`^(?:---|\x60{3}|%YAML|- |\{|[^\s=]+\s*:(?:\s|$)|["'][^=]*["']\s*:)`)

// startsAsYAML tells the two formats apart, so that an error speaks of the right one.
func startsAsYAML(data []byte) bool {
	for line := range bytes.Lines(data) {
		if line = bytes.TrimSpace(line); len(line) > 0 && line[0] != '#' {
			return yamlStart().Match(line)
		}
	}
	return false
}

func (r reader) disabled(format string) error {
	return notInventory{diag.Errorf(diag.Pos{File: r.path}, "enable_plugins leaves out the %s format", format)}
}

func (r reader) yamlFile(ctx context.Context) error {
	v, err := r.options.Loader.YAML(r.path)
	top, isMapping := v.(*value.Dict)
	switch {
	case err != nil || v == nil:
		return err
	case !isMapping:
		return notInventory{diag.Errorf(diag.Pos{File: r.path, Line: 1},
			"a YAML inventory is a mapping of groups, not a %s", value.TypeName(v))}
	case value.Truth(top.Value("plugin")):
		return r.plugin(ctx, top)
	case !r.enabled("yaml"):
		return r.disabled("yaml")
	}
	return r.tree(top)
}

// addRange adds the hosts of a name that may hold ranges and a port.
func (r reader) addRange(g *group, entry string, vars *value.Dict) error {
	entry, port := splitPort(entry)
	names, err := expandRanges(entry)
	if err != nil {
		return err
	}
	return r.addHosts(g, names, port, vars)
}

func (r reader) addHosts(g *group, names []string, port int, vars *value.Dict) error {
	for _, name := range names {
		isNew := r.hostByName[name] == nil
		h, err := r.addHost(name, r.origin)
		if err != nil {
			return err
		}
		if isNew && port != 0 {
			h.vars = value.Freeze(value.DictOf("ansible_port", port))
		}
		h.vars = r.combine(h.vars, vars)
		r.join(g, h)
	}
	return nil
}
