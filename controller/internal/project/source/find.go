package source

import (
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/project/withheld"
)

// NotFoundError is a failed search. It is an fs.ErrNotExist.
type NotFoundError struct {
	Name  string
	Tried []string
}

func (e *NotFoundError) Error() string {
	return fmt.Sprintf("Could not find or access '%s' on the controller. Searched in:\n\t%s", e.Name, strings.Join(e.Tried, "\n\t"))
}

// Unwrap returns fs.ErrNotExist.
func (e *NotFoundError) Unwrap() error { return fs.ErrNotExist }

// Find looks for a file or folder in each folder of searchPath in turn: first
// below subdir, such as "templates", and then in the folder itself.
func Find(searchPath []string, subdir, name string) (string, error) {
	tried := candidates(searchPath, subdir, name)
	if len(tried) == 1 && filepath.IsAbs(ExpandUser(name)) {
		var err error
		if tried[0], err = withheld.Locate(tried[0]); err != nil {
			return "", err
		}
	}
	for _, path := range tried {
		if err := withheld.Read(path); err != nil {
			return "", err
		}
		if _, err := os.Stat(path); err == nil {
			return path, nil
		}
	}
	// A job may not know the last folder, the playbook's, or what a name with .. leads to from there.
	if len(tried) > 0 {
		if _, err := withheld.Locate(tried[len(tried)-1]); err != nil {
			return "", err
		}
	}
	return "", &NotFoundError{name, tried}
}

// AtHand reports whether Find would lead to a regular file of at most limit bytes. Unlike Find, it never stops a job.
func AtHand(searchPath []string, subdir, name string, limit int64) bool {
	if withheld.InJob() && filepath.IsAbs(ExpandUser(name)) {
		return false
	}
	for _, path := range candidates(searchPath, subdir, name) {
		if !withheld.Sent(path) {
			return false
		}
		if info, err := os.Stat(path); err == nil {
			return info.Mode().IsRegular() && info.Size() <= limit
		}
	}
	return false
}

func candidates(searchPath []string, subdir, name string) []string {
	if name == "" {
		return nil
	}
	if name = ExpandUser(name); filepath.IsAbs(name) {
		return []string{filepath.Clean(name)}
	}
	var paths []string
	add := func(parts ...string) {
		if path := filepath.Join(parts...); !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	first, _, _ := strings.Cut(name, "/")
	for _, dir := range searchPath {
		if filepath.Base(filepath.Dir(dir)) == "tasks" && isRole(filepath.Dir(filepath.Dir(dir))) {
			add(dir, "../..", subdir, name)
			add(dir, "..", name)
		}
		if first != subdir {
			add(dir, subdir, name)
		}
		add(dir, name)
	}
	return paths
}

func isRole(dir string) bool {
	return slices.ContainsFunc([]string{"tasks/main.yml", "tasks/main.yaml", "meta/main.yml", "meta/main.yaml"}, func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	})
}

// ExpandUser replaces a leading ~ or ~name with that home folder.
func ExpandUser(path string) string {
	if !strings.HasPrefix(path, "~") {
		return path
	}
	first, _, _ := strings.Cut(path, "/")
	if first == "~" {
		if home, err := os.UserHomeDir(); err == nil {
			return home + path[1:]
		}
	} else if u, err := user.Lookup(first[1:]); err == nil {
		return u.HomeDir + path[len(first):]
	}
	return path
}
