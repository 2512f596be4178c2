package facts

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

// links maps a block device to the names that a folder of /dev/disk has for it.
func (t tree) links(folder string) map[string][]string {
	links := map[string][]string{}
	for _, name := range t.list("/dev/disk", folder) {
		device := t.target("/dev/disk", folder, name)
		links[device] = append(links[device], name)
	}
	return links
}

type blockDevices struct {
	tree
	ids, uuids, labels, masters map[string][]string
}

func deviceFacts(ctx context.Context, h *host) (sdk.Values, error) {
	b := blockDevices{h.tree, h.links("by-id"), h.links("by-uuid"), h.links("by-label"), map[string][]string{}}
	disks := h.list("/sys/block")
	for _, disk := range disks {
		for _, below := range h.list("/sys/block", disk, "slaves") {
			b.masters[below] = append(b.masters[below], disk)
		}
	}
	adapters := h.pciDevices(ctx)
	devices := make(sdk.Values, len(disks))
	for i, name := range disks {
		disk := b.disk(name)
		disk.Set("host", b.adapter(name, adapters))
		devices[i] = spec.Pair{Key: name, Value: disk}
	}
	return sdk.NewValues("devices", devices,
		"device_links", sdk.NewValues("ids", b.ids, "uuids", b.uuids, "labels", b.labels, "masters", b.masters)), nil
}

// pciDevices has what lspci, if it is installed, calls each address. The answer is kept while the bus has the same ones.
func (h *host) pciDevices(ctx context.Context) map[string]string {
	program, err := h.task.LookPath("lspci")
	if err != nil {
		return nil
	}
	bus := strings.Join(h.list("/sys/bus/pci/devices"), " ")
	listing, _ := h.describe(ctx, bus, []string{program}, "-D") // Without it, no disk has a host.
	names := map[string]string{}
	for line := range strings.SplitSeq(listing, "\n") {
		address, name, _ := strings.Cut(line, " ")
		names[address] = name
	}
	return names
}

// adapter names the PCI device that is nearest to a disk.
func (b blockDevices) adapter(disk string, names map[string]string) string {
	if names == nil {
		return ""
	}
	place, _ := os.Readlink(b.path("/sys/block", disk))
	for _, step := range slices.Backward(strings.Split(place, "/")) {
		if name := names[step]; name != "" {
			return name
		}
	}
	return ""
}

func (b blockDevices) disk(name string) sdk.Values {
	dir := "/sys/block/" + name
	sectorSize := cmp.Or(b.text(dir, "queue/logical_block_size"), "512")
	disk := b.extent(dir, name, sectorSize)
	hardware, partitions := b.list(dir, "device"), sdk.Values{}
	detail := func(file string) string {
		if !slices.Contains(hardware, file) {
			return ""
		}
		return b.text(dir, "device", file)
	}
	for _, key := range []string{"vendor", "model", "sas_address", "sas_device_handle"} {
		disk.Set(key, orNil(detail(key)))
	}
	setIf(&disk, "serial", detail("serial"))
	for _, id := range b.ids[name] {
		if wwn, ok := strings.CutPrefix(id, "wwn-"); ok {
			disk.Set("wwn", wwn)
		}
	}
	for _, entry := range b.list(dir) {
		if strings.HasPrefix(entry, name) {
			partition := b.extent(dir+"/"+entry, entry, number(sectorSize))
			partition.Set("start", b.text(dir, entry, "start"))
			partition.Set("uuid", orNil(cmp.Or(b.uuids[entry]...)))
			partitions.Set(entry, partition)
		}
	}
	return append(disk, sdk.NewValues("virtual", 1, "removable", b.text(dir, "removable"),
		"support_discard", b.text(dir, "queue/discard_granularity"), "rotational", b.text(dir, "queue/rotational"),
		"scheduler_mode", field(field(b.text(dir, "queue/scheduler"), "[", 1), "]", 0), "partitions", partitions)...)
}

// extent is what a disk and a partition have in common.
func (b blockDevices) extent(dir, name string, sectorSize any) sdk.Values {
	size := number(b.text(dir, "size")) * 512 // The kernel's unit, whatever the disk's.
	holders := b.list(dir, "holders")
	for i, holder := range holders {
		holders[i] = cmp.Or(b.text("/sys/block", holder, "dm/name"), holder)
	}
	listed := func(names []string) []string { return append([]string{}, names...) }
	return sdk.NewValues("sectors", size/max(1, number(fmt.Sprint(sectorSize))), "sectorsize", sectorSize, "size", humanSize(size),
		"holders", holders, "links", sdk.NewValues("ids", listed(b.ids[name]), "uuids", listed(b.uuids[name]),
			"labels", listed(b.labels[name]), "masters", listed(b.masters[name])))
}

func humanSize(bytes int) string {
	size, units := float64(bytes), []string{"Bytes", "KB", "MB", "GB", "TB", "PB", "EB"}
	for size >= 1024 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.2f %s", size, units[0])
}

// lvmFacts has to ask LVM's own tools, which only root may do.
func lvmFacts(ctx context.Context, h *host) (sdk.Values, error) {
	if _, err := h.task.LookPath("vgs"); err != nil || os.Geteuid() != 0 {
		return sdk.NewValues("lvm", "N/A"), nil //nolint:nilerr // LVM is not installed.
	}
	reports := []struct{ program, columns, keys string }{
		{"lvs", "lv_name,lv_size,vg_name", "size_g vg"},
		{"vgs", "vg_name,vg_size,vg_free,lv_count,pv_count", "size_g free_g num_lvs num_pvs"},
		{"pvs", "pv_name,pv_size,pv_free,vg_name", "size_g free_g vg"},
	}
	lvm := make(sdk.Values, len(reports))
	var running errgroup.Group
	for i, report := range reports {
		running.Go(func() error {
			out, err := h.task.Output(ctx, report.program, "--noheadings", "--nosuffix", "--units", "g", "--separator", "|", "-o", report.columns)
			rows := sdk.Values{}
			for line := range strings.Lines(string(out)) {
				row := sdk.Values{}
				for column, key := range strings.Fields(report.keys) {
					row.Set(key, field(strings.TrimSpace(line), "|", column+1))
				}
				rows.Set(field(strings.TrimSpace(line), "|", 0), row)
			}
			lvm[i] = spec.Pair{Key: report.program, Value: rows}
			return err
		})
	}
	if err := running.Wait(); err != nil {
		return nil, err
	}
	return sdk.NewValues("lvm", lvm), nil
}

func iscsiFacts(_ context.Context, h *host) (sdk.Values, error) {
	return sdk.NewValues("iscsi_iqn", h.settings("/etc/iscsi/initiatorname.iscsi")["InitiatorName"]), nil
}

func nvmeFacts(_ context.Context, h *host) (sdk.Values, error) {
	name := ""
	for line := range strings.Lines(h.text("/etc/nvme/hostnqn")) {
		if strings.HasPrefix(line, "nqn.") {
			name = cmp.Or(name, strings.TrimSpace(line))
		}
	}
	return sdk.NewValues("hostnqn", name), nil
}

func fibreChannelFacts(_ context.Context, h *host) (sdk.Values, error) {
	const dir = "/sys/class/fc_host"
	ports := h.list(dir)
	for i, adapter := range ports {
		ports[i] = strings.TrimPrefix(h.text(dir, adapter, "port_name"), "0x")
	}
	return sdk.NewValues("fibre_channel_wwn", ports), nil
}
