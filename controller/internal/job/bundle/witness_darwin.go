package bundle

import "golang.org/x/sys/unix"

// stampsFolders says whether a folder is sure to change its stamp with its entries. On shares, FUSE and FAT it may not.
func stampsFolders(dir string) bool {
	var system unix.Statfs_t
	return unix.Statfs(dir, &system) == nil && unix.ByteSliceToString(system.Fstypename[:]) == "apfs"
}
