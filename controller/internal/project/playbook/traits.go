package playbook

import (
	"os"
	"regexp"
	"sync"

	"github.com/drover-project/drover/controller/internal/project/content"
	"github.com/drover-project/drover/plugins/spec"
)

var noTraits spec.Module

// Traits is the action's descriptor, which says how the engine must treat it. It is never nil.
// Ansible's own module has that of the native one whose place it takes.
func (a *Action) Traits() *spec.Module {
	switch {
	case a.traits != nil:
		return a.traits
	case a.Spec != nil:
		return a.Spec
	}
	return &noTraits
}

// An action plugin states these traits as attributes of its class, or inherits them.
var (
	bypassesHostLoop = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)^\s+BYPASS_HOST_LOOP\b[^=\n]*=\s*True\b|^from ansible\.plugins\.action\.(pause|add_host) import\b`)
	})
	takesRawParams = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)^\s+supports_raw_params\b[^=\n]*=\s*True\b`)
	})
)

// bridgedTraits describes a Python module, and its action plugin if it has one.
func (l *Loader) bridgedTraits(fqcn string, plugin *content.Plugin) *spec.Module {
	if plugin == nil {
		return spec.Foreign(fqcn)
	}
	if known, ok := l.pluginTraits.Load(plugin.Path); ok {
		return known.(*spec.Module)
	}
	code, _ := os.ReadFile(plugin.Path) // The bridge reports a file that it can't load.
	traits := spec.Foreign(fqcn)
	traits.OncePerBatch = bypassesHostLoop().Match(code)
	traits.FreeForm = takesRawParams().Match(code)
	l.pluginTraits.Store(plugin.Path, traits)
	return traits
}
