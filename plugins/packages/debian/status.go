// Package debian holds the modules for apt, dpkg and debconf.
//
// They read the host's state from its files, and start a tool only to change it or to ask what is on offer.
package debian

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/drover-project/drover/plugins/packages/tool"
)

const (
	dpkgDir        = "/var/lib/dpkg"
	extendedStates = "/var/lib/apt/extended_states"
)

// stanza is one paragraph of a control file.
type stanza string

func stanzas(text string) iter.Seq[stanza] {
	return func(yield func(stanza) bool) {
		for paragraph := range strings.SplitSeq(text, "\n\n") {
			if paragraph = strings.TrimLeft(paragraph, "\n"); paragraph != "" && !yield(stanza(paragraph)) {
				return
			}
		}
	}
}

// lookUp returns the first line of a field.
func (s stanza) lookUp(name string) (string, bool) {
	for line := range strings.Lines(string(s)) {
		if len(line) > len(name) && line[len(name)] == ':' && line[:len(name)] == name {
			return strings.TrimSpace(line[len(name)+1:]), true
		}
	}
	return "", false
}

func (s stanza) field(name string) string {
	value, _ := s.lookUp(name)
	return value
}

// record is what dpkg knows of a package.
type record struct {
	stanza
	name, arch, selection, state string
}

func (r *record) version() string { return r.field("Version") }

// installed is false for a package that is only half there, so that an install completes it.
func (r *record) installed() bool { return r != nil && r.state == "installed" }

// hasFiles reports whether a removal, or a purge, would find anything to do.
func (r *record) hasFiles(purge bool) bool {
	return r != nil && r.state != "not-installed" && (purge || r.state != "config-files")
}

// database is dpkg's state, by the names that apt uses: with :ARCH only for a foreign architecture.
type database struct {
	records map[string]*record
	arch    string
}

func readDatabase() (*database, error) { return readDatabaseIn(dpkgDir) }

func readDatabaseIn(dir string) (*database, error) {
	// The journal holds what an interrupted dpkg has not yet moved to the status file.
	journal, _ := filepath.Glob(filepath.Join(dir, "updates", "[0-9]*"))
	var records []*record
	db := &database{}
	for i, path := range append([]string{filepath.Join(dir, "status")}, journal...) {
		content, err := os.ReadFile(path)
		if err != nil && (i == 0 || !errors.Is(err, os.ErrNotExist)) {
			return nil, fmt.Errorf("this module is for hosts with dpkg: %w", err)
		}
		for s := range stanzas(string(content)) {
			status := strings.Fields(s.field("Status"))
			if len(status) != 3 {
				continue
			}
			r := &record{stanza: s, name: s.field("Package"), arch: s.field("Architecture"), selection: status[0], state: status[2]}
			if records = append(records, r); r.name == "dpkg" && r.hasFiles(false) {
				db.arch = r.arch
			}
		}
	}
	db.records = make(map[string]*record, len(records))
	for _, r := range records {
		db.records[db.key(r.name+":"+r.arch)] = r
	}
	return db, nil
}

func (db *database) key(name string) string {
	if short, arch, _ := strings.Cut(name, ":"); slices.Contains([]string{db.arch, "all", "native", "any", ""}, arch) {
		return short
	}
	return name
}

func (db *database) find(name string) *record { return db.records[db.key(name)] }

// providers lists the installed packages that provide a virtual one.
func (db *database) providers(name string) (names []string) {
	for key, r := range db.records {
		for provided := range strings.SplitSeq(r.field("Provides"), ",") {
			if provided, _, _ = strings.Cut(strings.TrimSpace(provided), " "); provided == name && r.installed() {
				names = append(names, key)
			}
		}
	}
	return names
}

// automatic returns those of names that apt has installed only as dependencies.
func (db *database) automatic(names []string) (found []string, _ error) {
	content, err := tool.Read(extendedStates)
	wanted := map[string]bool{}
	for _, name := range names {
		wanted[db.key(name)] = true
	}
	for s := range stanzas(string(content)) {
		if key := db.key(s.field("Package") + ":" + s.field("Architecture")); wanted[key] && s.field("Auto-Installed") == "1" {
			found = append(found, key)
		}
	}
	return found, err
}
