// Package version says which build of Drover this is.
package version

import "runtime/debug"

// Ansible is the release of ansible-core whose behaviour Drover follows.
const Ansible = "2.20.3"

// stamp is set by the linker: -X .../internal/version.stamp=VERSION.
var stamp string

// String is the version that make stamped, or else the one that go install recorded.
func String() string {
	if stamp != "" {
		return stamp
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "0.0.0-dev"
}
