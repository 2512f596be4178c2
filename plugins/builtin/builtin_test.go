package builtin_test

import (
	"testing"

	"github.com/drover-project/drover/plugins/builtin"
	"github.com/drover-project/drover/plugins/spec"
)

func TestEveryDescribedModuleIsInItsPlugin(t *testing.T) {
	pluginOf := map[string]string{}
	for plugin, modules := range builtin.Plugins() {
		for _, module := range modules {
			if other, taken := pluginOf[module.Name]; taken {
				t.Errorf("%s is in both %s and %s", module.Name, other, plugin)
			}
			pluginOf[module.Name] = plugin
		}
	}
	for _, module := range spec.All() {
		if got := pluginOf[module.Name]; got != module.Plugin && module.Plugin != spec.AgentPlugin && module.Plugin != spec.EnginePlugin {
			t.Errorf("%s is described as part of %q, but is in %q", module.Name, module.Plugin, got)
		}
	}
}
