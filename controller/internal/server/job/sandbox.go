package job

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/drover-project/drover/controller/internal/bundle"
)

// Sandbox is what a job's process may touch.
type Sandbox struct {
	// Dir is the one folder that is the job's own.
	Dir string
	// Landlock is for a job that shares its server's uid. It can then read only the
	// system's folders and Readable, less Hidden, and write only in Dir.
	Landlock         bool
	Readable, Hidden []string
}

// readable lists the real paths that hold nothing hidden. Landlock can only allow,
// so a folder with something hidden in it is replaced by its other entries.
func (s Sandbox) readable() (paths []string) {
	system := []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/etc/resolv.conf", "/opt", "/nix/store", "/snap", "/proc", "/sys", "/proc/self/exe"}
	hidden := resolved(s.Hidden)
	for next := resolved(slices.Concat(system, s.Readable)); len(next) > 0; next = next[1:] {
		path := next[0]
		if slices.Contains(hidden, path) {
			continue
		}
		if !slices.ContainsFunc(hidden, func(h string) bool { return bundle.Within(h, path) }) {
			paths = append(paths, path)
			continue
		}
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			if entry.IsDir() || entry.Type().IsRegular() { // A link would allow what it points to.
				next = append(next, filepath.Join(path, entry.Name()))
			}
		}
	}
	return paths
}

func resolved(paths []string) (found []string) {
	for _, path := range paths {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			found = append(found, target)
		}
	}
	return found
}
