package login

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	maxFileSize = 1 << 20
	// maxIncludeDepth ends a loop of files that include each other.
	maxIncludeDepth = 8
	// clockTick is the longest in which a file can change twice and keep its time.
	clockTick = 20 * time.Millisecond
)

// files reads the host's settings, and remembers what it has read. A file that can't be read counts as empty.
type files struct {
	root   string // Empty but in tests.
	seen   map[string]os.FileInfo
	unsure bool // A file was written just before it was read.
}

func (f *files) exists(path string) bool {
	info, err := os.Stat(f.root + path)
	if f.seen == nil {
		f.seen = map[string]os.FileInfo{}
	}
	if _, again := f.seen[path]; !again {
		f.seen[path] = info
	}
	f.unsure = f.unsure || err == nil && time.Since(info.ModTime()).Abs() < clockTick
	return err == nil
}

func (f *files) changed() bool {
	for path, was := range f.seen {
		now, err := os.Stat(f.root + path)
		if (err == nil) != (was != nil) {
			return true
		}
		if err == nil && (!os.SameFile(was, now) || !was.ModTime().Equal(now.ModTime()) || was.Size() != now.Size()) {
			return true
		}
	}
	return f.unsure
}

// read returns a file's text. If owners are given, it must be one of theirs: root reads it, and may read more than they.
func (f *files) read(path string, owners ...uint32) string {
	if !f.exists(path) {
		return ""
	}
	file, err := os.OpenFile(f.root+path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || owners != nil && !slices.Contains(owners, info.Sys().(*syscall.Stat_t).Uid) {
		return ""
	}
	text, _ := io.ReadAll(io.LimitReader(file, maxFileSize))
	return string(text)
}

// list returns the paths in a folder, sorted.
func (f *files) list(dir string) []string {
	f.exists(dir)
	entries, _ := os.ReadDir(f.root + dir)
	var paths []string
	for _, entry := range entries {
		paths = append(paths, filepath.Join(dir, entry.Name()))
	}
	return paths
}

// lines splits text as PAM does: a # starts a comment anywhere, and a backslash continues a line.
func lines(text string) []string {
	var all []string
	held := ""
	for line := range strings.Lines(text) {
		line, _, commented := strings.Cut(strings.TrimRight(line, "\r\n"), "#")
		if strings.TrimSpace(line) == "" {
			continue
		}
		if start, more := strings.CutSuffix(strings.TrimRight(line, " \t"), `\`); more && !commented {
			held += start
			continue
		}
		all = append(all, strings.TrimLeft(held+line, " \t"))
		held = ""
	}
	return all
}

// setting returns a value from a file of "NAME value" or NAME=value lines, such as login.defs.
func (f *files) setting(path, name string) string {
	for _, line := range lines(f.read(path)) {
		if fields := strings.Fields(strings.Replace(line, "=", " ", 1)); len(fields) > 1 && strings.EqualFold(fields[0], name) {
			return fields[1]
		}
	}
	return ""
}
