package inventory

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/py/pyre"
)

const maxFolderDepth = 16

// KnownHosts is the enrolled hosts, as a *home.Home has them.
type KnownHosts interface {
	Hosts() []home.Host
	Host(name string) (home.Host, bool)
}

// Options say what to load. Each may be left out.
type Options struct {
	// Sources are files, folders, scripts and comma lists.
	Sources []string
	// Enrolled adds the known hosts.
	Enrolled bool
	Known    KnownHosts
	Config   *config.Config
	Loader   *source.Loader
	// Plugin runs an inventory plugin, and returns what it adds in the shape of a script's listing.
	// Without it, a source that needs one is refused.
	Plugin func(ctx context.Context, q PluginQuery) (*value.Dict, error)
	// Warn must not call the Inventory.
	Warn func(error)
}

// Load reads the sources in order. The context bounds scripts and plugins.
func Load(ctx context.Context, options Options) (*Inventory, error) {
	if options.Config == nil {
		options.Config = config.Default()
	}
	if options.Loader == nil {
		options.Loader = source.NewLoader(source.Options{Config: options.Config, Warn: options.Warn})
	}
	inv := &Inventory{options: options, warned: map[string]bool{}}
	if err := inv.Refresh(ctx); err != nil {
		return nil, err
	}
	return inv, nil
}

// Refresh reads the sources again, and keeps what AddHost and AddGroup added.
func (inv *Inventory) Refresh(ctx context.Context) error {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.previous = inv.hostByName
	inv.contents = contents{hostByName: map[string]*Host{}, groupByName: map[string]*group{}, folders: map[string]*varsFolder{}}
	inv.pluginLayers = map[string][]Layer{}
	inv.all, inv.ungrouped = inv.addGroup("all"), inv.addGroup("ungrouped")
	inv.all.children, inv.ungrouped.parents = []*group{inv.ungrouped}, []*group{inv.all}
	if inv.implicit != nil {
		inv.implicit.groups = nil
	}
	err := inv.loadSources(ctx)
	for _, again := range inv.added {
		err = errors.Join(err, again())
	}
	return err
}

func (inv *Inventory) loadSources(ctx context.Context) error {
	cfg, missing := inv.options.Config, 0
	if inv.options.Enrolled {
		for _, known := range inv.options.Known.Hosts() {
			if _, err := inv.addHost(known.Name, nil); err != nil {
				return err
			}
		}
	}
	for _, name := range inv.options.Sources {
		path, err := filepath.Abs(source.ExpandUser(name))
		if err != nil {
			return err
		}
		info, err := os.Stat(path)
		switch {
		case err != nil && strings.Contains(name, ",") && inv.firstEnabled(hostLists...) != "":
			path, err = name, inv.loadHostList(name)
		case errors.Is(err, fs.ErrNotExist) && inv.readerOf(path).offer(ctx, inv.pluginsBefore("")) == nil:
			err = nil // A plugin needs no file.
		case errors.Is(err, fs.ErrNotExist):
			err = notFound(path, name)
			if missing++; !cfg.AnyUnparsedIsFailed && (!cfg.UnparsedIsFailed || missing < len(inv.options.Sources)) {
				inv.warn(err)
				err = nil
			}
		case err != nil:
		case info.IsDir():
			inv.varsDirs = append(inv.varsDirs, path)
			err = inv.loadFolder(ctx, path, 0)
		default:
			inv.varsDirs = append(inv.varsDirs, filepath.Dir(path))
			err = inv.loadFile(ctx, path, info)
		}
		if err != nil {
			return err
		}
		inv.sources = append(inv.sources, path)
	}
	return nil
}

func notFound(path, name string) error {
	err := diag.Errorf(diag.Pos{}, "the inventory %s does not exist", path)
	if !strings.Contains(name, "/") {
		err.Hint = fmt.Sprintf("if %s is a host, write a comma after it: -i %[1]s,", name)
	}
	return err
}

var hostLists = []string{"host_list", "advanced_host_list"}

func (inv *Inventory) loadHostList(list string) error {
	r := reader{Inventory: inv, origin: value.Freeze(value.DictOf("inventory_file", list, "inventory_dir", nil))}
	for _, entry := range trimmed(strings.Split(list, ",")) {
		var err error
		if inv.firstEnabled(hostLists...) == "advanced_host_list" {
			err = r.addRange(inv.ungrouped, entry, nil)
		} else {
			name, port := splitPort(entry)
			err = r.addHosts(inv.ungrouped, []string{name}, port, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (inv *Inventory) loadFolder(ctx context.Context, dir string, depth int) error {
	if depth > maxFolderDepth {
		return fmt.Errorf("%s: inventory folders may nest at most %d deep; is a link going in a circle?", dir, maxFolderDepth)
	}
	entries, err := os.ReadDir(dir)
	if err == nil && len(entries) == 0 && inv.options.Config.AnyUnparsedIsFailed {
		return fmt.Errorf("the inventory folder %s is empty, and any_unparsed_is_failed is set", dir)
	}
	for _, entry := range entries {
		if err == nil {
			err = inv.loadEntry(ctx, filepath.Join(dir, entry.Name()), depth)
		}
	}
	return err
}

func (inv *Inventory) loadEntry(ctx context.Context, path string, depth int) error {
	if ignored, err := inv.ignores(filepath.Base(path)); ignored || err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		return inv.loadFolder(ctx, path, depth+1)
	}
	before := inv.version
	if err == nil {
		err = inv.loadFile(ctx, path, info)
	}
	// Folders often hold other files too. But half a file is never used.
	_, foreign := errors.AsType[notInventory](err)
	if (foreign || info == nil) && inv.version == before && !inv.options.Config.AnyUnparsedIsFailed {
		inv.warn(fmt.Errorf("skipping a file that is not an inventory: %w", err))
		return nil
	}
	return err
}

func (inv *Inventory) ignores(name string) (bool, error) {
	cfg := inv.options.Config
	if name[0] == '.' || name == "group_vars" || name == "host_vars" || name == "vars_plugins" ||
		slices.ContainsFunc(cfg.InventoryIgnoreExts, func(ending string) bool { return strings.HasSuffix(name, ending) }) {
		return true, nil
	}
	for _, pattern := range cfg.InventoryIgnorePatterns {
		re, err := pyre.Compile(pattern, 0)
		if err != nil {
			return false, fmt.Errorf("the inventory's ignore_patterns: %w", err)
		}
		if found, err := re.Contains(name); found || err != nil {
			return found, err
		}
	}
	return false, nil
}
