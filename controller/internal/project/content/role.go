package content

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/project/source"
)

// Role is a role that was found.
type Role struct {
	Name       string // Without its collection.
	Collection string // Empty for a role that stands alone.
	Path       string
}

// RoleQuery asks for a role.
type RoleQuery struct {
	Name        string
	Collections []string
	PlayDir     string
	// Beside is the folder that holds the role which depends on this one, if any.
	Beside string
}

// RoleDirs returns the folders that are searched for a role outside collections.
func (f *Finder) RoleDirs(q RoleQuery) []string {
	dirs := slices.Concat([]string{filepath.Join(q.PlayDir, "roles")}, f.config.RolesPath)
	if q.Beside != "" && !slices.Contains(dirs, q.Beside) {
		dirs = append(dirs, q.Beside)
	}
	return append(dirs, q.PlayDir)
}

// Role finds a role by its name, its full name or its path. Its error is
// ErrNotFound or a *MissingCollectionError.
func (f *Finder) Role(q RoleQuery) (Role, error) {
	failure := ErrNotFound
	collection, name, full := SplitName(q.Name)
	collections := q.Collections
	if full {
		collections = []string{collection}
	}
	for _, collection := range collections {
		if collection == Builtin || collection == Legacy || strings.Contains(name, "/") {
			continue
		}
		c, err := f.Collection(collection)
		if err != nil {
			if full {
				failure = err
			}
			continue
		}
		if path := filepath.Join(c.Dir, "roles", strings.ReplaceAll(name, ".", "/")); f.view.IsDir(path) {
			return Role{Name: name, Collection: collection, Path: path}, nil
		}
	}
	asPath := source.ExpandUser(q.Name)
	for _, dir := range f.RoleDirs(q) {
		if path := Join(dir, asPath); f.view.IsDir(path) {
			return Role{Name: q.Name, Path: path}, nil
		}
	}
	if path, err := filepath.Abs(asPath); err == nil && f.view.IsDir(path) {
		return Role{Name: filepath.Base(path), Path: path}, nil
	}
	return Role{}, failure
}

// RoleNames returns the roles that a query could have meant, for suggestions.
func (f *Finder) RoleNames(q RoleQuery) []string {
	var names []string
	for _, dir := range f.subfolders(f.RoleDirs(q)...) {
		names = append(names, filepath.Base(dir))
	}
	return names
}

// Playbook finds the file of namespace.collection.playbook.
func (f *Finder) Playbook(name string) (path string, found bool) {
	collection, rest, full := SplitName(name)
	if !full {
		return "", false
	}
	c, err := f.Collection(collection)
	if err != nil {
		return "", false
	}
	rest = strings.TrimSuffix(strings.TrimSuffix(rest, ".yml"), ".yaml")
	for _, ext := range []string{".yml", ".yaml", ""} {
		if path := filepath.Join(c.Dir, "playbooks", strings.ReplaceAll(rest, ".", "/")+ext); f.view.IsFile(path) {
			return path, true
		}
	}
	return "", false
}

// Join returns path as seen from dir.
func Join(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}
