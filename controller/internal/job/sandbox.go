package job

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/drover-project/drover/controller/internal/job/bundle"
)

// The folders in a job's own.
const (
	// ClientDir is the copy of the client's folders.
	ClientDir = "client"
	tmpDir    = "tmp"
	varTmpDir = "var-tmp"
	// scratchDir is $TMPDIR. Programs pick their own names in it, so nobody misses what they leave.
	scratchDir = "scratch"
)

// tempFolders has the job's own folder for each place where its view shows one.
var tempFolders = map[string]string{"/tmp": tmpDir, "/var/tmp": varTmpDir}

// Sandbox is what a job's process may touch.
type Sandbox struct {
	// ID is the job's.
	ID string
	// Dir is the one folder that is the job's own.
	Dir string
	// UID, unless it is 0, is what the process becomes once it is confined.
	UID int
	// With Landlock, the job can read only the system's folders and Readable, less Hidden, and write only in Dir.
	// Without, it has a view of its own, which lacks Hidden and the machine's temporary files, but for Readable.
	Landlock         bool
	Readable, Hidden []string
	// LocalAddresses are the loopback and link-local addresses that the job may reach, besides its agents'.
	LocalAddresses []string
	// MaxFileSize and MaxThreads are what the kernel enforces between two of the server's looks at the job.
	MaxFileSize, MaxThreads uint64
	// Shared says that the server has mounted ClientDir, with the bundle in it.
	Shared bool
	// Journal says that the process inherits its journal's file.
	Journal bool
	// Entered says that the process has been started again from inside the sandbox.
	Entered bool
}

// Args are those of the drover command that goes on inside the sandbox.
func (s Sandbox) Args() []string {
	encoded, _ := json.Marshal(s) // It has no field that can fail.
	return []string{Command, string(encoded)}
}

func (s Sandbox) makeFolders() (err error) {
	names := []string{tmpDir, varTmpDir, scratchDir}
	if !s.Shared {
		names = append(names, ClientDir)
	}
	for _, name := range names {
		path := filepath.Join(s.Dir, name)
		if err = errors.Join(err, os.Mkdir(path, 0o700)); err == nil && s.UID != 0 {
			err = os.Chown(path, s.UID, s.UID)
		}
	}
	return err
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
