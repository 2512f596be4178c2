// Package bundle carries a project's files from a client to a job, and fetched files back.
// A job gets a copy of the client's folders under a root of its own, so relative paths hold.
package bundle

import (
	"crypto/sha256"
	"fmt"
	"path"
	"strings"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// The limits of a bundle, and of what a job sends back.
const (
	MaxFiles = 100_000
	MaxBytes = 4 << 30
	// PartSize is the most content in one message.
	PartSize = 1 << 20
	// SendSize is how much Send puts in one. With its header, that still fits a buffer of 512 KiB.
	SendSize = 512<<10 - 64
	// MaxMessage has room for the list of MaxFiles files.
	MaxMessage = 32 << 20
	maxPath    = 3072
)

// CheckPath refuses a path that could lead out from under a root.
func CheckPath(name string) error {
	if !path.IsAbs(name) || path.Clean(name) != name || len(name) > maxPath || strings.ContainsRune(name, 0) {
		return fmt.Errorf("the bundle's path %.200q must be absolute, with no . or .. in it", name)
	}
	return nil
}

// Check refuses files that are over the limits, or that would reach out of their root.
func Check(files []*controllerv1.File) error {
	links := map[string]bool{}
	for _, file := range files {
		if file.GetLink() != nil {
			links[string(file.GetPath())] = true
		}
	}
	var size int64
	for _, file := range files {
		name := string(file.GetPath())
		if err := CheckPath(name); err != nil {
			return err
		}
		if sum := file.GetSha256(); file.GetKind() == nil || file.GetRemoved() || sum != nil && len(sum) != sha256.Size || file.GetSize() < 0 {
			return fmt.Errorf("the bundle's file %q needs content, a SHA-256 and a size, a link or to be a folder", name)
		}
		if err := checkLinks(name, string(file.GetLink()), links); err != nil {
			return err
		}
		size += min(file.GetSize(), MaxBytes+1)
	}
	return checkSize(len(files), size)
}

// checkLinks makes sure that a link leads where its text says: it lies in real folders,
// and climbs only at its start and no higher than the root.
func checkLinks(name, target string, links map[string]bool) error {
	for dir := path.Dir(name); len(links) > 0 && dir != "/"; dir = path.Dir(dir) {
		if links[dir] {
			return fmt.Errorf("the bundle's file %q lies behind the link %q", name, dir)
		}
	}
	if target == "" {
		return nil
	}
	if end := path.Join(path.Dir(name[1:]), target); path.IsAbs(target) || path.Clean(target) != target || end == ".." || strings.HasPrefix(end, "../") {
		return fmt.Errorf("the link %q points out of the bundle, to %q", name, target)
	}
	return nil
}

func checkSize(files int, size int64) error {
	if files > MaxFiles || size > MaxBytes {
		return fmt.Errorf("the bundle is over the limit of %d files and %d GiB; list what a run doesn't need in .droverignore", MaxFiles, MaxBytes>>30)
	}
	return nil
}

// Installed says whether a path belongs to the system's packages, of which a server has its own.
func Installed(path string) bool { return strings.HasPrefix(path, "/usr/share/") }
