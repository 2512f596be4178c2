package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/drover-project/drover/agent/internal/pool"
	"github.com/drover-project/drover/internal/sys/login"
	"github.com/drover-project/drover/plugins/builtin"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

// catalog finds the plugin that has a module. The caller's word for it is
// never taken, since a policy goes by the plugin's name.
type catalog struct {
	dir  string
	pool *pool.Pool

	described sync.Map // A file's path and stamp, to its modules.
}

var builtinPluginOf = sync.OnceValue(func() map[string]string {
	plugins := map[string]string{}
	for plugin, modules := range builtin.Plugins() {
		for _, module := range modules {
			plugins[module.Name] = plugin
		}
	}
	return plugins
})

// find returns the name of module's plugin, and how to start it.
func (c *catalog) find(ctx context.Context, module string, as login.Process) (string, pool.Key, error) {
	if plugin, ok := builtinPluginOf()[module]; ok {
		return plugin, pool.Key{As: as}, nil
	}
	if c.dir == "" {
		return "", pool.Key{}, fmt.Errorf("there is no module %s on this host", module)
	}
	entries, err := os.ReadDir(c.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", pool.Key{}, fmt.Errorf("look for the module %s: %w", module, err)
	}
	var passedOver []string
	for _, entry := range entries {
		if entry.IsDir() || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		key, modules, err := c.describe(ctx, filepath.Join(c.dir, entry.Name()), as)
		if err != nil {
			passedOver = append(passedOver, fmt.Sprintf("; %s was passed over: %v", entry.Name(), err))
		} else if slices.Contains(modules, module) {
			return entry.Name(), key, nil
		}
	}
	return "", pool.Key{}, fmt.Errorf("there is no module %s on this host, built in or among the plugins in %s%s",
		module, c.dir, strings.Join(passedOver, ""))
}

func (c *catalog) describe(ctx context.Context, path string, as login.Process) (pool.Key, []string, error) {
	if _, builtIn := builtin.Plugins()[filepath.Base(path)]; builtIn {
		return pool.Key{}, nil, errors.New("it has the name of a built-in plugin")
	}
	key := pool.Key{As: as}
	if err := checkOwnership(filepath.Dir(path)); err != nil {
		return key, nil, err
	}
	var err error
	if key.Path, err = filepath.EvalSymlinks(path); err != nil {
		return key, nil, err
	}
	if err := checkOwnership(key.Path); err != nil {
		return key, nil, err
	}
	info, err := os.Stat(key.Path)
	if err != nil {
		return key, nil, err
	}
	key.Stamp = fmt.Sprint(info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.ModTime().UnixNano())
	if modules, ok := c.described.Load(key.Path + " " + key.Stamp); ok {
		return key, modules.([]string), nil
	}
	plugin, err := c.pool.Get(ctx, key)
	if err != nil {
		return key, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	description, err := plugin.Describe(ctx, &modulev1.DescribeRequest{})
	if err != nil {
		c.pool.Retire(plugin)
		return key, nil, err
	}
	c.pool.Put(plugin)
	c.described.Store(key.Path+" "+key.Stamp, description.GetModules())
	return key, description.GetModules(), nil
}

// checkOwnership refuses a path that anyone but root or the agent's user could replace.
func checkOwnership(path string) error {
	for at := path; ; at = filepath.Dir(at) {
		info, err := os.Stat(at)
		if err != nil {
			return err
		}
		if owner := info.Sys().(*syscall.Stat_t).Uid; owner != 0 && int(owner) != os.Geteuid() {
			return fmt.Errorf("%s belongs to user %d, and must belong to root", at, owner)
		}
		if sticky := at != path && info.Mode()&fs.ModeSticky != 0; info.Mode().Perm()&0o022 != 0 && !sticky {
			return fmt.Errorf("others than its owner can write to %s (mode %04o)", at, info.Mode().Perm())
		}
		if at == filepath.Dir(at) {
			return nil
		}
	}
}
