package inventory

import (
	"fmt"
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
)

// VarsPlugins runs the vars plugins other than host_group_vars. It must not call the Inventory.
type VarsPlugins interface {
	// HasOwn says whether the user's plugin folders hold any.
	HasOwn() bool
	// Watch has changed called whenever there are more of those, as when a role is included.
	Watch(changed func())
	// Vars returns what each plugin gives, weakest first.
	Vars(VarsQuery) ([]Layer, error)
}

// VarsQuery asks plugins for the variables that one folder gives a host, or some groups.
type VarsQuery struct {
	// Own adds, ahead of Enabled, the user's plugins that need no enabling.
	Own     bool
	Enabled []string
	Dir     string
	// Entities maps each host or group to its variables in the inventory's sources.
	Entities *value.Dict
	// Host says that Entities is one host, which is in Groups.
	Host   bool
	Groups []string
}

// UseVarsPlugins makes the layers include what plugins give. With nil, none are run.
func (inv *Inventory) UseVarsPlugins(plugins VarsPlugins) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.varsPlugins = plugins
	if plugins != nil {
		plugins.Watch(inv.forgetPluginVars)
	}
}

func (inv *Inventory) forgetPluginVars() {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	clear(inv.pluginLayers)
	inv.touch()
}

// splitEnabled returns the plugins that are enabled before and after the built-in one.
func splitEnabled(enabled []string) (before []string, builtin bool, after []string) {
	i := slices.IndexFunc(enabled, func(name string) bool { return config.ShortName(name) == "host_group_vars" })
	if i < 0 {
		return enabled, false, nil
	}
	return enabled[:i], true, enabled[i+1:]
}

// pushPlugins asks each question once, since a plugin may decrypt a file or call a service.
func (s *stack) pushPlugins(q VarsQuery, host *Host, groups []*group) {
	if s.inv.varsPlugins == nil || s.err != nil || !q.Own && len(q.Enabled) == 0 {
		return
	}
	q.Entities = value.NewDict(1)
	if q.Host = host != nil; q.Host {
		q.Entities.Set(host.Name, host.vars)
		q.Groups = groupNames(s.inv.groupsOf(host))
	}
	for _, g := range groups {
		q.Entities.Set(g.name, g.vars)
	}
	if q.Entities.Len() == 0 {
		return
	}
	key := fmt.Sprintf("%t %t %q %q %q", q.Own, q.Host, q.Enabled, q.Dir, q.Entities.Keys())
	layers, known := s.inv.pluginLayers[key]
	if !known {
		if layers, s.err = s.inv.varsPlugins.Vars(q); s.err != nil {
			return
		}
		s.inv.pluginLayers[key] = layers
	}
	s.layers = append(s.layers, layers...)
}
