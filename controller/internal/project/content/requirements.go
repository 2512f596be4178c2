package content

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/lang/yaml"
	"github.com/drover-project/drover/internal/charset"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/py/shlex"
)

// CollectionHint says what to do about a collection that is not installed.
func (f *Finder) CollectionHint(collection string) string {
	if hint := f.requirementHint("collection", collection); hint != "" {
		return hint
	}
	if closest := diag.Closest(collection, []string{Builtin, Legacy}); closest != "" {
		return "did you mean " + closest + "?"
	}
	return "install it with: ansible-galaxy collection install " + collection
}

// RoleHint says how to install a role that a requirements file lists. It is empty if none does.
func (f *Finder) RoleHint(role string) string { return f.requirementHint("role", role) }

func (f *Finder) requirementHint(kind, name string) string {
	cwd, _ := os.Getwd() // Without it, paths stay whole.
	for _, file := range f.requirementsFiles(cwd) {
		if slices.Contains(required(file, kind, true), name) {
			file = strings.TrimPrefix(file, cwd+"/")
			return file + " lists it; install it with: ansible-galaxy " + kind + " install -r " + shlex.Quote(file)
		}
	}
	return ""
}

// requirementsFiles are where projects keep one: in the working folder, and with playbooks and roles.
func (f *Finder) requirementsFiles(cwd string) (files []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	dirs := []string{cwd}
	for _, dir := range slices.Sorted(maps.Keys(f.added)) {
		dirs = append(dirs, dir, filepath.Dir(dir))
	}
	for _, dir := range dirs {
		for _, folder := range []string{"", "roles", "collections", "meta"} {
			files = append(files, filepath.Join(dir, folder, "requirements.yml"), filepath.Join(dir, folder, "requirements.yaml"))
		}
	}
	return files
}

// RequiresNothing says that a requirements file can be read, and lists no role or collection.
func RequiresNothing(file string) bool {
	text, readErr := os.ReadFile(file)
	_, err := yaml.ParseData(charset.UTF8(text))
	return readErr == nil && err == nil && len(required(file, "role", false))+len(required(file, "collection", false)) == 0
}

// required lists the roles or collections that a file names. A file that can't be read names none.
func required(file, kind string, followIncludes bool) (names []string) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil
	}
	listed, _ := yaml.ParseData(charset.UTF8(text))
	if sections, ok := listed.(*value.Dict); ok {
		listed = sections.Value(kind + "s")
	} else if kind != "role" { // A bare list holds roles.
		return nil
	}
	entries, _ := value.Sequence(listed)
	for _, entry := range entries {
		fields, isDict := entry.(*value.Dict)
		switch {
		case !isDict:
			names = append(names, InstalledName(value.Str(entry)))
		case fields.Has("include") && followIncludes:
			names = append(names, required(Join(filepath.Dir(file), value.Str(fields.Value("include"))), kind, false)...)
		default:
			keys := []string{"name", "role", "src"}
			if i := slices.IndexFunc(keys, fields.Has); i >= 0 {
				names = append(names, InstalledName(value.Str(fields.Value(keys[i]))))
			}
		}
	}
	return names
}

// InstalledName is the name that ansible-galaxy gives to what is written SOURCE[,VERSION[,NAME]].
func InstalledName(written string) string {
	parts := strings.Split(written, ",")
	if len(parts) == 3 {
		return strings.TrimSpace(parts[2])
	}
	return strings.TrimSuffix(strings.TrimSuffix(filepath.Base(strings.TrimSpace(parts[0])), ".git"), ".tar.gz")
}
