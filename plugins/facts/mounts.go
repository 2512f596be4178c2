package facts

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/plugins/sdk"
)

// mountFacts lists the filesystems of disks and servers. One that does not
// answer is listed without its sizes.
func mountFacts(ctx context.Context, h *host) (sdk.Values, error) {
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace
	uuids, mounts := h.links("by-uuid"), []sdk.Values{}
	bound := h.bindMounts()
	for line := range strings.Lines(h.text("/proc/self/mounts")) {
		words := strings.Fields(line)
		if len(words) < 6 || words[2] == "none" {
			continue
		}
		device := unescape(words[0])
		if device[0] != '/' && device[0] != '\\' && !strings.Contains(device, ":/") {
			continue
		}
		uuid := "N/A"
		if strings.HasPrefix(device, "/dev/") {
			uuid = cmp.Or(cmp.Or(uuids[cmp.Or(h.target(device), filepath.Base(device))]...), uuid)
		}
		options := words[3]
		if bound[words[1]] {
			options += ",bind"
		}
		mounts = append(mounts, sdk.NewValues("mount", unescape(words[1]), "device", device, "fstype", words[2],
			"options", options, "dump", number(words[4]), "passno", number(words[5]), "uuid", uuid))
	}
	deadline, _ := ctx.Deadline()
	var running sync.WaitGroup
	for i := range mounts {
		running.Go(func() {
			point, _ := mounts[i].Get("mount").(string)
			sizes, err := bounded(ctx, "mount "+point, time.Until(deadline), func(context.Context) (sdk.Values, error) { return usage(point), nil })
			if err != nil {
				h.task.Warn("the sizes of the mount %s are missing: %v", point, err)
			}
			mounts[i] = append(mounts[i], sizes...)
		})
	}
	running.Wait()
	return sdk.NewValues("mounts", mounts), nil
}

// bindMounts holds the mount points, as the kernel spells them, that show only a part of their filesystem.
func (h *host) bindMounts() map[string]bool {
	const root, point = 3, 4
	bound := map[string]bool{}
	for line := range strings.Lines(h.text("/proc/self/mountinfo")) {
		words := strings.Fields(line)
		if len(words) > point && words[root] != "/" {
			bound[words[point]] = true
		}
	}
	return bound
}

// usage is empty for a mount that the task's user may not look at.
func usage(point string) sdk.Values {
	var s unix.Statfs_t
	if unix.Statfs(point, &s) != nil {
		return nil
	}
	block := uint64(s.Bsize) //nolint:gosec // A block's size is never negative.
	return sdk.NewValues("size_total", block*s.Blocks, "size_available", block*s.Bavail, "block_size", block,
		"block_total", s.Blocks, "block_available", s.Bavail, "block_used", s.Blocks-s.Bavail,
		"inode_total", s.Files, "inode_available", s.Ffree, "inode_used", s.Files-s.Ffree)
}
