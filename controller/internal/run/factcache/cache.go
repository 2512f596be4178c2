// Package factcache keeps facts between runs, in the files of Ansible's
// jsonfile cache, so that the two programs can share one folder.
package factcache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/internal/diag"
)

const (
	// schema starts each file's name. It is the format's version.
	schema     = "s1_"
	payloadKey = "__payload__"
	typeKey    = "__ansible_type"
)

// Cache is a folder with one file for each host. It is safe for concurrent use.
type Cache struct {
	dir, prefix string
	lifetime    time.Duration // 0 is for ever.
}

// Open opens the folder that the settings name, and makes it if need be.
func Open(cfg *config.Config) (*Cache, error) {
	if err := os.MkdirAll(cfg.FactCachingConnection, 0o777); err != nil {
		return nil, fmt.Errorf("make the folder of fact_caching_connection: %w", err)
	}
	return &Cache{cfg.FactCachingConnection, cfg.FactCachingPrefix, cfg.FactCachingTimeout}, nil
}

func (c *Cache) path(host string) string {
	return filepath.Join(c.dir, c.prefix+schema+strings.ReplaceAll(host, "/", "%2F"))
}

// Get returns a host's facts, frozen, or nil if it has none that are still
// fresh. No string in them is a template.
func (c *Cache) Get(host string) (*value.Dict, error) {
	path := c.path(host)
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && c.lifetime > 0 && time.Since(info.ModTime()) > c.lifetime {
		return nil, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the fact cache: %w", err)
	}
	facts, err := decode(data)
	if err != nil {
		return nil, diag.Errorf(diag.Pos{File: path}, "this file of the fact cache is damaged: %w", err).
			WithHint("delete it, or run with --flush-cache")
	}
	return value.Freeze(facts), nil
}

// Set replaces a host's facts. A reader sees the old file or the new one. Only
// the owner can read it, since facts include the host's environment.
func (c *Cache) Set(host string, facts *value.Dict) error {
	data, err := encode(facts)
	if err == nil {
		err = c.replace(c.path(host), data)
	}
	if err != nil {
		return fmt.Errorf("write the facts of %s to the cache: %w", host, err)
	}
	return nil
}

// replace does not sync: a cache can be gathered again.
func (c *Cache) replace(path string, data []byte) error {
	f, err := os.CreateTemp(c.dir, ".drover-*")
	if err != nil {
		return err
	}
	if old, err := os.Stat(path); err == nil {
		_ = f.Chmod(old.Mode().Perm()) // At worst it stays private.
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name())
	}
	return err
}

// Delete forgets a host's facts.
func (c *Cache) Delete(host string) error {
	if err := os.Remove(c.path(host)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("clear the fact cache: %w", err)
	}
	return nil
}
