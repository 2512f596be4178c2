package bridge

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/drover-project/drover/controller/internal/project/content"
)

const (
	cacheFormat = "modules-2"
	cacheLife   = 30 * 24 * time.Hour
)

// cacheEntry keeps a packed module between runs, which then need no Python
// here. It only saves time, so whatever goes wrong with it counts as a miss.
type cacheEntry struct {
	bridge *Bridge
	path   string
}

type cached struct {
	Payload *payload
	// Sources is a digest of the files that went into it.
	Sources string
}

func (b *Bridge) cacheFor(core *content.Core, module *content.Plugin, code []byte) cacheEntry {
	dir, err := os.UserCacheDir()
	if err != nil {
		return cacheEntry{}
	}
	key := sha256.New()
	_, _ = fmt.Fprintf(key, "%q %q %q %q %q\n", core.Dir, core.Version, module.Name, module.Path, digest(code))
	// A new file among the user's module_utils may take the place of any other.
	for _, utils := range b.Content.Dirs(content.ModuleUtils) {
		_ = fs.WalkDir(os.DirFS(utils), ".", func(path string, _ fs.DirEntry, _ error) error {
			if !strings.Contains(path, "__pycache__") {
				_, _ = fmt.Fprintf(key, "%q %q\n", utils, path)
			}
			return nil
		})
	}
	return cacheEntry{b, filepath.Join(dir, "drover", cacheFormat, hex.EncodeToString(key.Sum(nil)))}
}

// sources looks for each file afresh, since another copy of a collection may have come first.
func (c cacheEntry) sources(p *payload) string {
	sum := sha256.New()
	for _, file := range slices.Sorted(maps.Keys(p.Origins)) {
		origin := c.bridge.origin(file)
		code, _ := os.ReadFile(origin)
		_, _ = fmt.Fprintf(sum, "%q %s\n", origin, digest(code))
	}
	return hex.EncodeToString(sum.Sum(nil))
}

func (c cacheEntry) load() *payload {
	var entry cached
	data, err := os.ReadFile(c.path)
	if err != nil || json.Unmarshal(data, &entry) != nil || entry.Payload == nil || entry.Sources != c.sources(entry.Payload) {
		return nil
	}
	return entry.Payload
}

func (c cacheEntry) save(p *payload) {
	dir := filepath.Dir(c.path)
	if c.path == "" || os.MkdirAll(dir, 0o700) != nil {
		return
	}
	data, _ := json.Marshal(cached{p, c.sources(p)}) // It holds only text and bytes.
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > cacheLife {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
	staged := fmt.Sprintf("%s.%d", c.path, os.Getpid())
	if os.WriteFile(staged, data, 0o600) != nil || os.Rename(staged, c.path) != nil {
		_ = os.Remove(staged)
	}
}
