package content

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// Plugin is a module or plugin that was found.
type Plugin struct {
	Kind Kind
	// Name is the name after redirects, without its collection.
	Name string
	// Collection is Legacy for the user's own, and Builtin for those of ansible-core.
	Collection string
	// Path is the file. It is empty if the plugin is Native.
	Path   string
	Native bool
	// Shadowed is the user's other files of the same name, which lost to Path.
	Shadowed []string
	// Deprecation is what a collection says of a name that led here, if it means to remove it.
	Deprecation string
}

// FQCN is the plugin's full name.
func (p *Plugin) FQCN() string { return p.Collection + "." + p.Name }

// ForWindows reports whether the file is a PowerShell module.
func (p *Plugin) ForWindows() bool { return filepath.Ext(p.Path) == ".ps1" }

// ErrNotFound marks a name that nothing provides.
var ErrNotFound = errors.New("not found")

// Query asks for a plugin.
type Query struct {
	Kind Kind
	Name string
	// Collections is searched for a short name, before the user's own plugins and ansible-core.
	Collections []string
	// Native, if set, tells the full names that Drover implements, which need no file.
	Native func(fqcn string) bool
}

const maxRedirects = 20

// Find resolves a name as Ansible does. Its error is ErrNotFound, ErrNoCore, a
// *MissingCollectionError, or says that the plugin was removed.
func (f *Finder) Find(q Query) (*Plugin, error) {
	collection, name, full := SplitName(q.Name)
	if full {
		return f.findIn(q, collection, name, 0)
	}
	for _, collection := range q.Collections {
		if plugin, err := f.findIn(q, collection, name, 0); err == nil {
			return plugin, nil
		}
	}
	return f.findIn(q, Legacy, name, 0)
}

func (f *Finder) findIn(q Query, collection, name string, redirects int) (*Plugin, error) {
	if err := f.checkRejected(q.Kind, collection, name); err != nil {
		return nil, err
	}
	if collection == Legacy {
		if own := f.Own(q.Kind, name); own != nil {
			return own, nil
		}
		collection = Builtin
	}
	plugin := &Plugin{Kind: q.Kind, Name: name, Collection: collection}
	if plugin.Native = q.Native != nil && q.Native(plugin.FQCN()); plugin.Native {
		return plugin, nil
	}
	c, err := f.Collection(collection)
	if err != nil {
		return nil, err
	}
	subfolder, base := filepath.Split(strings.ReplaceAll(name, ".", "/"))
	files := f.filesOf(q.Kind, base, filepath.Join(c.pluginDir(q.Kind), subfolder))
	if len(files) > 0 {
		plugin.Path = files[0]
		if collection == Builtin { // Its long table of routes is only for what it no longer has.
			return plugin, nil
		}
	}
	route, err := c.route(q.Kind, name)
	if err != nil {
		return nil, err
	}
	if route.Has("tombstone") {
		reason, _ := route.Dict("tombstone").Value("warning_text").(string)
		return nil, errors.New(strings.TrimSpace(fmt.Sprintf("it has been removed from %s. %s", collection, reason)))
	}
	if route.Has("deprecation") {
		reason, _ := route.Dict("deprecation").Value("warning_text").(string)
		plugin.Deprecation = strings.TrimSpace(fmt.Sprintf("%s is going to be removed. %s", plugin.FQCN(), reason))
	}
	if target, ok := route.Value("redirect").(string); ok {
		if redirects == maxRedirects {
			return nil, fmt.Errorf("its redirects in %s go round in a circle", collection)
		}
		collection, name, _ = SplitName(qualify(collection, target))
		found, err := f.findIn(q, collection, name, redirects+1)
		if err == nil {
			found.Deprecation = cmp.Or(plugin.Deprecation, found.Deprecation)
		}
		return found, err
	}
	if plugin.Path == "" {
		return nil, ErrNotFound
	}
	return plugin, nil
}

// ActionFor returns the action plugin that a collection routes its module to, or nil.
func (f *Finder) ActionFor(module *Plugin) *Plugin {
	if module.Collection == Legacy || module.Collection == Builtin {
		return nil
	}
	c, err := f.Collection(module.Collection)
	if err != nil {
		return nil
	}
	route, _ := c.route(Module, module.Name) // Find has reported a bad file already.
	if !route.Has("action_plugin") {
		return nil
	}
	plugin, _ := f.Find(Query{Kind: Action, Name: qualify(c.Name, value.Str(route.Value("action_plugin")))})
	return plugin
}

// Own returns the user's own plugin of a short name, or nil.
func (f *Finder) Own(kind Kind, name string) *Plugin {
	files := f.filesOf(kind, name, f.Dirs(kind)...)
	if len(files) == 0 {
		return nil
	}
	return &Plugin{Kind: kind, Name: name, Collection: Legacy, Path: files[0], Shadowed: files[1:]}
}

// Files returns the user's own plugin files of a kind, in order of precedence.
func (f *Finder) Files(kind Kind) []string {
	var files []string
	for _, dir := range f.Dirs(kind) {
		for _, file := range slices.Sorted(maps.Values(f.list(dir))) {
			if kind == Module || filepath.Ext(file) == ".py" {
				files = append(files, file)
			}
		}
	}
	return files
}

// Names returns the names of the plugin files in a collection, for suggestions.
func (f *Finder) Names(kind Kind, collection string) []string {
	var dirs, names []string
	if collection == Legacy {
		dirs, collection = f.Dirs(kind), Builtin
	}
	if c, err := f.Collection(collection); err == nil {
		dirs = append(dirs, c.pluginDir(kind))
	}
	for _, dir := range dirs {
		names = slices.AppendSeq(names, maps.Keys(f.list(dir)))
	}
	slices.Sort(names)
	return names
}

func (f *Finder) filesOf(kind Kind, name string, dirs ...string) []string {
	var files []string
	for _, dir := range dirs {
		listed := f.list(dir)
		if kind == Filter || kind == Test {
			files = append(files, mentioning(listed, name)...)
			continue
		}
		for _, spelling := range [...]string{name, "_" + name} { // The mark of a deprecated plugin.
			if file := listed[spelling]; file != "" && (kind == Module || filepath.Ext(file) == ".py") {
				files = append(files, file)
			}
		}
	}
	return files
}

// mentioning returns the Python files that seem to define a filter or test. One
// file defines many, and only running it tells for sure which.
func mentioning(files listing, name string) []string {
	var found []string
	for _, file := range slices.Sorted(maps.Values(files)) {
		if filepath.Ext(file) != ".py" {
			continue
		}
		code, _ := os.ReadFile(file)
		if file == files[name] || slices.ContainsFunc([]string{`'%s':`, `"%s":`, `'%s' :`, `"%s" :`, `['%s'] =`, `["%s"] =`, "=%s,", "def %s("}, func(form string) bool {
			return bytes.Contains(code, fmt.Appendf(nil, form, name))
		}) {
			found = append(found, file)
		}
	}
	return found
}
