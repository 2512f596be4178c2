// Package shell is the plugin that runs commands: command, shell, raw, script and ping.
package shell

import (
	"context"

	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

// Modules lists the plugin's modules.
func Modules() []sdk.Module {
	return []sdk.Module{
		sdk.DefineChecked("command", command),
		sdk.DefineChecked("shell", shell),
		sdk.DefineChecked("raw", raw),
		sdk.DefineChecked("script", script),
		sdk.Define("ping", ping),
	}
}

func ping(_ context.Context, _ *sdk.Task, args spec.Ping) (sdk.Plan, error) {
	if args.Data == "crash" {
		panic("boom")
	}
	return sdk.Plan{Values: sdk.NewValues("ping", args.Data)}, nil
}
