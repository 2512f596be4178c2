package bundle

import (
	"slices"

	"golang.org/x/sys/unix"
)

// stampsFolders says whether a folder is sure to change its stamp with its entries. On shares, FUSE and FAT it may not.
func stampsFolders(dir string) bool {
	const zfs = 0x2fc12fc1
	known := []int64{
		unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, zfs,
		unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC,
	}
	var system unix.Statfs_t
	return unix.Statfs(dir, &system) == nil && slices.Contains(known, system.Type)
}
