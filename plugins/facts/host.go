package facts

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

// host is what the collectors of one task share.
type host struct {
	tree
	task *sdk.Task
	args spec.Setup

	pythonOnce sync.Once
	python     sdk.Values
}

// tree reads files below a root, which is "" but in tests. What can't be read
// is empty: most of these files exist only on some hosts, or only for root.
type tree string

func (t tree) path(parts ...string) string { return string(t) + filepath.Join(parts...) }

// text returns a file's content without the space around it. It passes by
// os.File, which doubles the system calls for each of some hundred tiny files.
func (t tree) text(parts ...string) string {
	const limit = 16 << 20
	fd, err := unix.Open(t.path(parts...), unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var content []byte
	var buffer [4096]byte
	for len(content) < limit {
		n, err := unix.Read(fd, buffer[:])
		if n > 0 {
			content = append(content, buffer[:n]...)
		} else if err != unix.EINTR {
			break
		}
	}
	return strings.TrimSpace(string(content))
}

func (t tree) exists(parts ...string) bool { return unix.Access(t.path(parts...), unix.F_OK) == nil }

// list returns the names in a folder, sorted, and never nil.
func (t tree) list(parts ...string) []string {
	entries, _ := os.ReadDir(t.path(parts...))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names
}

// target returns the last part of where a link points.
func (t tree) target(parts ...string) string {
	target, err := os.Readlink(t.path(parts...))
	if err != nil {
		return ""
	}
	return filepath.Base(target)
}

// settings reads lines of NAME=VALUE, where the value may be in quotes.
func (t tree) settings(path string) map[string]string {
	settings := map[string]string{}
	for line := range strings.Lines(t.text(path)) {
		if name, text, ok := strings.Cut(line, "="); ok {
			settings[strings.TrimSpace(name)] = strings.Trim(strings.TrimSpace(text), `"'`)
		}
	}
	return settings
}

// number is 0 for what is no number.
func number(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

// field returns the i-th of the parts between separators, or "".
func field(text, separator string, i int) string {
	if parts := strings.Split(text, separator); i < len(parts) {
		return parts[i]
	}
	return ""
}

func orNil(text string) any {
	if text == "" {
		return nil
	}
	return text
}

// setIf adds a fact unless its text is empty.
func setIf(facts *sdk.Values, name, text string) {
	if text != "" {
		facts.Set(name, text)
	}
}
