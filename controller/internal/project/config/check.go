package config

import (
	"errors"
	"slices"
	"strings"

	"github.com/drover-project/drover/internal/diag"
)

// connections are local, and the kinds that an agent stands in for.
var connections = []string{"ssh", "paramiko", "paramiko_ssh", "smart", "drover", "local"}

// SupportsConnection reports whether Drover can reach a host that has this kind of connection.
func SupportsConnection(kind string) bool {
	return slices.Contains(connections, ShortName(kind)) || ContainerKind(kind) != ""
}

// Check refuses, by name, each setting that would change what a run does and
// that Drover can't honour. It also refuses to go on without a file that was ignored.
func (c *Config) Check() error {
	refusals := []error{c.ignored}
	only := func(name string, values []string, allowed ...string) {
		for _, v := range values {
			if !slices.Contains(allowed, ShortName(v)) {
				from := c.origins[name]
				refusals = append(refusals, diag.Errorf(from.pos, "%s is set to %q, which Drover does not support", from.key, v).
					WithHint("the choices are %s", strings.Join(allowed, ", ")))
			}
		}
	}
	if ContainerKind(c.Transport) == "" {
		only("DEFAULT_TRANSPORT", []string{c.Transport}, connections...)
	}
	only("DEFAULT_STRATEGY", []string{strings.TrimPrefix(c.Strategy, "mitogen_")}, "linear", "free", "host_pinned")
	only("DEFAULT_JINJA2_EXTENSIONS", c.Jinja2Extensions, "jinja2.ext.do", "jinja2.ext.loopcontrols")
	only("VARIABLE_PRECEDENCE", c.Precedence, "all_inventory", "groups_inventory",
		"all_plugins_inventory", "all_plugins_play", "groups_plugins_inventory", "groups_plugins_play")
	if c.EnableTaskDebugger {
		only("ENABLE_TASK_DEBUGGER", []string{"true"}, "false")
	}
	if from := c.origins["CACHE_PLUGIN"]; c.FactCaching == "jsonfile" && c.FactCachingConnection == "" {
		refusals = append(refusals, diag.Errorf(from.pos, "%s is jsonfile, which needs a folder", from.key).
			WithHint("name one in fact_caching_connection"))
	}
	return errors.Join(refusals...)
}
