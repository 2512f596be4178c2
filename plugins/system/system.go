// Package system is the plugin whose modules manage services, accounts and a host's settings.
//
// They read the present state from files where that is reliable, and leave changes to the system's own tools.
package system

import (
	"context"
	"runtime"

	"github.com/drover-project/drover/plugins/sdk"
)

// Modules lists the plugin's modules.
func Modules() []sdk.Module {
	return []sdk.Module{
		sdk.Define("service", planService),
		sdk.Define("systemd_service", planSystemd),
		sdk.DefineChecked("service_facts", runServiceFacts),
		sdk.Define("cron", planCron),
		sdk.Define("user", planUser),
		sdk.Define("group", planGroup),
		sdk.Define("getent", planGetent),
		sdk.Define("authorized_key", planAuthorizedKey),
		sdk.Define("known_hosts", planKnownHosts),
		sdk.Define("sysctl", linuxOnly(planSysctl)),
		sdk.Define("mount", linuxOnly(planMount)),
		sdk.Define("hostname", linuxOnly(planHostname)),
		sdk.Define("timezone", linuxOnly(planTimezone)),
		sdk.Define("alternatives", planAlternatives),
		sdk.Define("iptables", planIptables),
	}
}

func linuxOnly[A any](plan func(context.Context, *sdk.Task, A) (sdk.Plan, error)) func(context.Context, *sdk.Task, A) (sdk.Plan, error) {
	if runtime.GOOS == "linux" {
		return plan
	}
	return func(context.Context, *sdk.Task, A) (sdk.Plan, error) {
		return sdk.Plan{}, sdk.Decline("the native module works only on Linux")
	}
}
