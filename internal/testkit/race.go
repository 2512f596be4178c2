package testkit

import (
	"runtime/debug"
	"slices"
)

// UnderRace says whether the test runs under the race detector, which makes computing about ten times as slow.
func UnderRace() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
