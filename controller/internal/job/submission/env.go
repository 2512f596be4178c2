package submission

import (
	"bytes"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/drover-project/drover/controller/internal/project/config"
)

// sentEnv is the environment variables that a job gets: Ansible's, and those that the project looks up by name.
type sentEnv struct {
	mu     sync.Mutex
	names  map[string]bool
	lookup *regexp.Regexp
}

func newSentEnv(asked []string) *sentEnv {
	e := &sentEnv{names: map[string]bool{}, lookup: regexp.MustCompile(`\(\s*\\?['"]+(?:ansible\.builtin\.)?env\\?['"]+((?:\s*,\s*\\?['"]+\w+\\?['"]+)+)`)}
	for _, name := range asked {
		e.names[name] = true
	}
	return e
}

// see says whether the content looks any variable up.
func (e *sentEnv) see(content []byte) (looksUp bool) {
	if !bytes.Contains(content, []byte("env")) {
		return false
	}
	for line := range bytes.Lines(content) {
		if !bytes.Contains(line, []byte("env")) {
			continue
		}
		for _, match := range e.lookup.FindAllSubmatch(line, -1) {
			looksUp = true
			for name := range strings.FieldsFuncSeq(string(match[1]), func(r rune) bool { return strings.ContainsRune(`,'"\ `, r) }) {
				// The client's own credentials go only if they are asked for, and the job has a PATH of its own.
				if !strings.HasPrefix(name, "DROVER_") && !strings.HasPrefix(name, "ACTIONS_") && name != "PATH" {
					e.mu.Lock()
					e.names[name] = true
					e.mu.Unlock()
				}
			}
		}
	}
	return looksUp
}

func (e *sentEnv) sends(name string) bool {
	return e.names[name] || strings.HasPrefix(name, "ANSIBLE_") || name == "DROVER_LOOK_AHEAD"
}

// withheld names the variables that are not sent.
func (e *sentEnv) withheld() (names [][]byte) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); !e.sends(name) {
			names = append(names, []byte(name))
		}
	}
	return names
}

func (e *sentEnv) entries(cfg *config.Config) (entries [][]byte) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); name != "ANSIBLE_CONFIG" && e.sends(name) {
			entries = append(entries, []byte(entry))
		}
	}
	slices.SortFunc(entries, bytes.Compare) // The spec's digest must not depend on a shell's order.
	if cfg.File != "" {
		entries = append(entries, []byte("ANSIBLE_CONFIG="+cfg.File))
	}
	return entries
}
