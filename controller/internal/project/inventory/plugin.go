package inventory

import (
	"context"
	"errors"
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/content"
	"github.com/drover-project/drover/internal/diag"
)

// PluginQuery asks inventory plugins to read a source.
type PluginQuery struct {
	Path string
	// Candidates are tried in turn, and the answer is nil if none takes the source.
	// With none, the file names its plugin.
	Candidates []string
	// Earlier is what is loaded so far, in the shape of a script's listing.
	Earlier *value.Dict
}

var (
	nativeFormats = []string{"host_list", "advanced_host_list", "script", "auto", "yaml", "ini", "toml"}
	errNotTaken   = errors.New("no plugin in enable_plugins takes this source")
)

func (inv *Inventory) enabled(format string) bool { return inv.firstEnabled(format) != "" }

// firstEnabled returns the one of formats that enable_plugins lists first, if any.
func (inv *Inventory) firstEnabled(formats ...string) string {
	for _, name := range inv.options.Config.InventoryEnabled {
		if slices.Contains(formats, config.ShortName(name)) {
			return config.ShortName(name)
		}
	}
	return ""
}

// pluginsBefore lists the Python plugins that enable_plugins has ahead of a format, or all if it lacks that.
func (inv *Inventory) pluginsBefore(format string) (plugins []string) {
	for _, name := range inv.options.Config.InventoryEnabled {
		if config.ShortName(name) == format {
			break
		}
		if !slices.Contains(nativeFormats, config.ShortName(name)) {
			plugins = append(plugins, name)
		}
	}
	return plugins
}

// offer lets the first of the plugins that takes the source read it.
func (r reader) offer(ctx context.Context, plugins []string) error {
	if len(plugins) == 0 || r.options.Plugin == nil {
		return errNotTaken
	}
	added, err := r.options.Plugin(ctx, PluginQuery{Path: r.path, Candidates: plugins, Earlier: r.soFar()})
	switch {
	case errors.Is(err, content.ErrNoCore), err == nil && added == nil:
		return errNotTaken
	case err != nil:
		return diag.At(diag.Pos{File: r.path}, err)
	}
	return r.listing(added, nil)
}

func (r reader) plugin(ctx context.Context, settings *value.Dict) error {
	_, pos := settings.Where("plugin")
	if r.options.Plugin == nil {
		return diag.Errorf(pos, "the inventory plugin %s can't be run here", value.Str(settings.Value("plugin"))).
			WithHint("give Drover a script that runs: exec ansible-inventory -i %s \"$@\"", r.path)
	}
	added, err := r.options.Plugin(ctx, PluginQuery{Path: r.path, Earlier: r.soFar()})
	if err != nil {
		return diag.At(pos, err)
	}
	return r.listing(added, nil)
}

// soFar lists what earlier sources have given, which a plugin such as constructed builds on.
func (r reader) soFar() *value.Dict {
	hostvars := value.NewDict(len(r.hosts))
	for _, h := range r.hosts {
		hostvars.Set(h.Name, h.vars.Clone())
	}
	listing := value.DictOf("_meta", value.DictOf("hostvars", hostvars, "sources", value.ListOf(r.sources)))
	for _, g := range r.groups {
		children := value.NewList()
		for _, child := range g.children {
			children.Append(child.name)
		}
		listing.Set(g.name, value.DictOf("hosts", value.ListOf(Names(g.hosts)), "children", children, "vars", g.vars.Clone()))
	}
	return listing
}
