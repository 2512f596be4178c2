package footprint

import (
	"runtime/debug"
	"slices"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// unmapProgram drops the read-only pages of the executable, most of which only
// starting up has touched. They stay in the page cache, and return when next used.
func unmapProgram() {
	// In any other kind of build, a read-only part may hold relocated data, which would be lost.
	if info, ok := debug.ReadBuildInfo(); !ok || !slices.Contains(info.Settings, debug.BuildSetting{Key: "-buildmode", Value: "exe"}) ||
		!slices.Contains(info.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "0"}) {
		return
	}
	self, err := procfs.Self()
	if err != nil {
		return
	}
	maps, _ := self.ProcMaps()
	for _, m := range maps {
		// The program is mapped first, and is the only file that a static build maps.
		if m.Inode != 0 && m.Inode == maps[0].Inode && !m.Perms.Write {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.StartAddr, m.EndAddr-m.StartAddr, unix.MADV_DONTNEED)
		}
	}
}
