// Package builtin lists the plugins that are part of the agent's own binary.
package builtin

import (
	"github.com/drover-project/drover/plugins/facts"
	"github.com/drover-project/drover/plugins/files"
	"github.com/drover-project/drover/plugins/net"
	"github.com/drover-project/drover/plugins/packages"
	"github.com/drover-project/drover/plugins/python"
	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/shell"
	"github.com/drover-project/drover/plugins/system"
)

// Plugins returns the modules of each built-in plugin.
func Plugins() map[string][]sdk.Module {
	return map[string][]sdk.Module{
		"facts":    facts.Modules(),
		"files":    files.Modules(),
		"net":      net.Modules(),
		"packages": packages.Modules(),
		"python":   python.Modules(),
		"shell":    shell.Modules(),
		"system":   system.Modules(),
	}
}
