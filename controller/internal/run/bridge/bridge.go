// Package bridge runs the content that is not native, with the user's own
// ansible-core: modules on their hosts, and plugins in helper processes here.
// Nothing is started until something needs it.
package bridge

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/content"
	"github.com/drover-project/drover/controller/internal/project/source"
	"github.com/drover-project/drover/internal/diag"
)

// The releases of ansible-core 2 whose interfaces the helper knows.
const oldestCore, newestCore = 19, 22

// Options is what a Bridge needs of the run.
type Options struct {
	Config  *config.Config
	Content *content.Finder
	Files   *source.Loader
	// Warn gets plugins' warnings, and Print what they print, from any goroutine.
	Warn, Print func(text string)
}

// Bridge is safe for concurrent use. Close ends what it has started.
type Bridge struct {
	Options
	pool *pool
	// Each kind of call has its own turns, so that one that waits for hosts holds up no template.
	computing, lookups, actions, caching *semaphore.Weighted
	calling                              sync.Map // The contexts of the renderers that have a turn.
	resolved                             sync.Map // A resolution to a function that gives its answer.
}

// New makes a Bridge.
func New(options Options) *Bridge {
	const maxLookups, maxActions = 8, 16
	b := &Bridge{Options: options}
	b.computing = semaphore.NewWeighted(int64(min(runtime.NumCPU(), maxLookups)))
	b.lookups = semaphore.NewWeighted(maxLookups)
	b.actions = semaphore.NewWeighted(maxActions)
	b.caching = semaphore.NewWeighted(1) // A plugin may keep all hosts in one file.
	b.pool = &pool{start: b.startHelper}
	return b
}

// Close ends the helper processes, and waits for them.
func (b *Bridge) Close() { b.pool.close() }

const installCore = "install ansible-core 2.19 to 2.22 on this machine, or set DROVER_ANSIBLE to its ansible-playbook"

func (b *Bridge) core() (*content.Core, error) {
	core, err := b.Content.Core()
	if err != nil {
		return nil, diag.Errorf(diag.Pos{}, "it is written in Python, and %w", err).WithHint(installCore)
	}
	var major, minor int
	_, _ = fmt.Sscanf(core.Version, "%d.%d", &major, &minor)
	if major < 2 || major == 2 && minor < oldestCore {
		return nil, diag.Errorf(diag.Pos{}, "it is written in Python, and the ansible-core in %s is %s, which is too old", core.Dir, core.Version).WithHint(installCore)
	}
	if major > 2 || minor > newestCore {
		b.Warn(fmt.Sprintf("ansible-core %s is newer than this Drover knows; if Python content fails, %s", core.Version, installCore))
	}
	return core, nil
}

// places is where plugins are, which grows as roles are included.
func (b *Bridge) places() *value.Dict {
	places := value.DictOf("collections", value.ListOf(b.Content.CollectionRoots()))
	for _, kind := range [...]content.Kind{
		content.Module, content.ModuleUtils, content.Action, content.Filter, content.Test, content.Lookup,
		content.Inventory, content.Vars, content.Cache, content.DocFragments, content.Callback,
	} {
		places.Set(string(kind), value.ListOf(b.Content.Dirs(kind)))
	}
	return places
}

// Error is an exception in a plugin.
type Error struct {
	message, traceback string
	// plugin is the file that was loaded, and shadowed the files of that name that were not.
	plugin   string
	shadowed []string
	// result is what an action plugin gave with its exception.
	result *value.Dict
	cause  error
}

func (e *Error) Error() string {
	switch {
	case len(e.shadowed) > 0:
		return fmt.Sprintf("%s (loaded from %s, which shadows %s)", e.message, e.plugin, strings.Join(e.shadowed, ", "))
	case e.plugin != "" && !strings.Contains(e.message, e.plugin):
		return fmt.Sprintf("%s (loaded from %s)", e.message, e.plugin)
	}
	return e.message
}

// Trace is the traceback, which is shown only at high verbosity.
func (e *Error) Trace() string { return e.traceback }

func (e *Error) Unwrap() error { return e.cause }

// noteShadowed adds the user's other files of the name, if err is an exception in one of them.
func (b *Bridge) noteShadowed(err error, kind content.Kind, name string) error {
	raised, ok := errors.AsType[*Error](err)
	if own := b.Content.Own(kind, name); ok && own != nil {
		raised.plugin = cmp.Or(raised.plugin, own.Path) // It may not have got as far as to say.
		files := append([]string{own.Path}, own.Shadowed...)
		if i := slices.IndexFunc(files, func(file string) bool { return realPath(file) == realPath(raised.plugin) }); i >= 0 {
			raised.shadowed = slices.Delete(files, i, i+1)
		}
	}
	return err
}

func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
