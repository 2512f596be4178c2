// Package content finds Ansible content on disk: roles, collections, modules and
// plugins, and the ansible-core that can run the Python ones. It starts no Python.
package content

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/source"
)

// Kind is a kind of plugin, named as its folder in a collection.
type Kind string

// The kinds of plugin.
const (
	Module      Kind = "modules"
	ModuleUtils Kind = "module_utils"
	Action      Kind = "action"
	Filter      Kind = "filter"
	Test        Kind = "test"
	Lookup      Kind = "lookup"
	Inventory   Kind = "inventory"
	Vars        Kind = "vars"
	Callback    Kind = "callback"
	Connection  Kind = "connection"
	Strategy    Kind = "strategy"
	Cache       Kind = "cache"
	// DocFragments may hold the options of other plugins.
	DocFragments Kind = "doc_fragments"
)

// The collections that stand for ansible-core. Legacy also holds the user's own plugins.
const (
	Builtin = "ansible.builtin"
	Legacy  = "ansible.legacy"
)

// kindOfFolder reads the name of a folder beside a playbook or in a role.
func kindOfFolder(name string) (Kind, bool) {
	switch name {
	case "library":
		return Module, true
	case string(ModuleUtils), string(DocFragments):
		return Kind(name), true
	}
	kind, ok := strings.CutSuffix(name, "_plugins")
	return Kind(kind), ok
}

// ansibleVariable names the ansible-playbook program whose ansible-core to use
// instead of the one on PATH.
const ansibleVariable = "DROVER_ANSIBLE"

func (f *Finder) pathOf(kind Kind) []string {
	c := f.config
	return map[Kind][]string{
		Module: c.ModulePath, ModuleUtils: c.ModuleUtilsPath, Action: c.ActionPluginPath, Filter: c.FilterPluginPath,
		Test: c.TestPluginPath, Lookup: c.LookupPluginPath, Inventory: c.InventoryPluginPath, Vars: c.VarsPluginPath,
		Callback: c.CallbackPluginPath,
	}[kind]
}

// Finder finds content, and remembers the folders that it has read. It is safe
// for concurrent use.
type Finder struct {
	config     *config.Config
	view       source.View
	core       func() (*Core, error)
	rejected   func() ([]string, error)
	parameters sync.Map // A module's file to its parameters.

	mu          sync.Mutex
	added       map[string]bool
	beside      map[Kind][]string // Folders of playbooks and roles, in the order met.
	configured  map[Kind][]string
	roots       []string // collections/ beside playbooks.
	listings    map[string]listing
	collections map[string]*Collection
	varsChanged func()
}

// New makes a Finder. It reads nothing yet.
func New(cfg *config.Config) *Finder {
	return &Finder{
		config:      cfg,
		core:        sync.OnceValues(func() (*Core, error) { return findCore(os.Getenv(ansibleVariable)) }),
		rejected:    sync.OnceValues(func() ([]string, error) { return readRejected(cfg.PluginFilters) }),
		added:       map[string]bool{},
		beside:      map[Kind][]string{},
		configured:  map[Kind][]string{},
		listings:    map[string]listing{},
		collections: map[string]*Collection{},
	}
}

// Early returns a Finder for what is read before its turn. It knows the folders that f knows now, and adds none to f.
func (f *Finder) Early() *Finder {
	f.mu.Lock()
	defer f.mu.Unlock()
	early := New(f.config)
	early.view = source.View{Early: true}
	early.core = f.core
	early.rejected = f.rejected
	early.added = maps.Clone(f.added)
	early.roots = slices.Clone(f.roots)
	for kind, dirs := range f.beside {
		early.beside[kind] = slices.Clone(dirs)
	}
	return early
}

// AddDir makes the plugins and collections beside a playbook, or the plugins in
// a role, available from now on to everything, as Ansible does.
func (f *Finder) AddDir(dir string) {
	f.mu.Lock()
	before := len(f.beside[Vars])
	f.addDir(dir)
	grew := len(f.beside[Vars]) > before
	changed := f.varsChanged
	f.mu.Unlock()
	if grew && changed != nil {
		changed()
	}
}

// AddPlaybooks is AddDir for the folder of each playbook.
func (f *Finder) AddPlaybooks(paths []string) {
	for _, path := range paths {
		if dir, err := filepath.Abs(filepath.Dir(path)); err == nil {
			f.AddDir(dir)
		}
	}
}

// WatchVarsPlugins has changed called whenever AddDir brings more vars plugins.
func (f *Finder) WatchVarsPlugins(changed func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.varsChanged = changed
}

func (f *Finder) addDir(dir string) {
	if f.added[dir] {
		return
	}
	f.added[dir] = true
	entries, _ := os.ReadDir(dir) // What can't be read offers no plugins.
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if kind, ok := kindOfFolder(entry.Name()); ok && f.view.IsDir(path) {
			f.beside[kind] = append(f.beside[kind], path)
		} else if entry.Name() == "collections" {
			f.roots = append(f.roots, path)
		}
	}
}

// Dirs returns the folders of the user's own plugins of a kind, in order of precedence.
func (f *Finder) Dirs(kind Kind) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	configured, known := f.configured[kind]
	if !known {
		for _, dir := range f.pathOf(kind) {
			if !f.view.IsDir(dir) {
				continue
			}
			if kind != ModuleUtils {
				children := f.subfolders(dir)
				configured = slices.Concat(configured, children, f.subfolders(children...))
			}
			configured = append(configured, dir)
		}
		f.configured[kind] = configured
	}
	return slices.Concat(f.beside[kind], configured)
}

func (f *Finder) subfolders(dirs ...string) []string {
	var found []string
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); entry.Name()[0] != '.' && !entry.Type().IsRegular() && f.view.IsDir(path) {
				found = append(found, path)
			}
		}
	}
	return found
}

// listing maps the name of each plugin in a folder to its file.
type listing map[string]string

func (f *Finder) list(dir string) listing {
	f.mu.Lock()
	defer f.mu.Unlock()
	files, known := f.listings[dir]
	if known {
		return files
	}
	files = listing{}
	entries, err := os.ReadDir(dir)
	if err != nil && filepath.Base(dir) != "__pycache__" {
		_ = f.view.Refusal(dir) // A job stops by itself, before its next task.
	}
	for _, entry := range entries {
		ext := filepath.Ext(entry.Name())
		name := strings.TrimSuffix(entry.Name(), ext)
		if entry.IsDir() || name == "" || name == "__init__" || !mayBeCode(entry.Name()) {
			continue
		}
		// A Windows module has a .py beside it that holds only its documentation.
		if earlier, taken := files[name]; !taken || ext == ".ps1" || ext == ".py" && filepath.Ext(earlier) != ".ps1" {
			files[name] = filepath.Join(dir, entry.Name())
		}
	}
	f.listings[dir] = files
	return files
}

func mayBeCode(file string) bool {
	switch filepath.Ext(file) {
	case ".pyc", ".pyo", ".swp", ".bak", ".rpm", ".md", ".txt", ".rst", ".yml", ".yaml", ".ini":
		return false
	}
	return !strings.HasSuffix(file, "~")
}
