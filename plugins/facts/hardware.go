package facts

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"

	"github.com/drover-project/drover/plugins/sdk"
)

const dmiDir = "/sys/devices/virtual/dmi/id"

func processorFacts(_ context.Context, h *host) (sdk.Values, error) {
	processor, flags, threads := []string{}, []string{}, 0
	coresOfSocket := map[string]int{}
	threadsPerCore := 1
	for block := range strings.SplitSeq(h.text("/proc/cpuinfo"), "\n\n") {
		cpu := colonPairs(block)
		if cpu["processor"] == "" {
			continue
		}
		threads++
		for _, key := range []string{"processor", "vendor_id", "model name", "cpu"} {
			if cpu[key] != "" {
				processor = append(processor, cpu[key])
			}
		}
		if threads == 1 {
			flags = strings.Fields(cpu["flags"])
		}
		cores := max(1, number(cpu["cpu cores"]))
		coresOfSocket[cmp.Or(cpu["physical id"], "alone "+cpu["processor"])] = cores
		threadsPerCore = max(1, number(cpu["siblings"])/cores)
	}
	cores := 1
	for _, n := range coresOfSocket {
		cores = max(cores, n)
	}
	return sdk.NewValues("processor", processor, "flags", flags, "processor_count", cmp.Or(len(coresOfSocket), runtime.NumCPU()),
		"processor_cores", cores, "processor_threads_per_core", threadsPerCore,
		"processor_vcpus", cmp.Or(threads, runtime.NumCPU()), "processor_nproc", runtime.NumCPU(),
		"uptime_seconds", number(field(h.text("/proc/uptime"), ".", 0))), nil
}

func memoryFacts(_ context.Context, h *host) (sdk.Values, error) {
	info := colonPairs(h.text("/proc/meminfo"))
	if len(info) == 0 {
		return nil, errors.New("can't read /proc/meminfo")
	}
	mb := func(key string) int { return number(field(info[key], " ", 0)) / 1024 }
	total, free, swap, swapFree := mb("MemTotal"), mb("MemFree"), mb("SwapTotal"), mb("SwapFree")
	withCaches := free + mb("Cached") + mb("Buffers")
	return sdk.NewValues("memtotal_mb", total, "memfree_mb", free, "swaptotal_mb", swap, "swapfree_mb", swapFree,
		"memory_mb", sdk.NewValues(
			"real", sdk.NewValues("total", total, "used", total-free, "free", free),
			"nocache", sdk.NewValues("free", withCaches, "used", total-withCaches),
			"swap", sdk.NewValues("total", swap, "free", swapFree, "used", swap-swapFree, "cached", mb("SwapCached")))), nil
}

// chassisTypes are numbered from 1, as in the SMBIOS specification.
const chassisTypes = "Other,Unknown,Desktop,Low Profile Desktop,Pizza Box,Mini Tower,Tower,Portable,Laptop,Notebook,Hand Held," +
	"Docking Station,All In One,Sub Notebook,Space-saving,Lunch Box,Main Server Chassis,Expansion Chassis,Sub Chassis," +
	"Bus Expansion Chassis,Peripheral Chassis,RAID Chassis,Rack Mount Chassis,Sealed-case PC,Multi-system,CompactPCI," +
	"AdvancedTCA,Blade,Blade Enclosure,Tablet,Convertible,Detachable,IoT Gateway,Embedded PC,Mini PC,Stick PC"

func firmwareFacts(_ context.Context, h *host) (sdk.Values, error) {
	var facts sdk.Values
	present := h.list(dmiDir)
	read := func(name string) string {
		if !slices.Contains(present, name) {
			return notAvailable
		}
		return cmp.Or(h.text(dmiDir, name), notAvailable)
	}
	for name := range strings.FieldsSeq(`bios_date bios_vendor bios_version board_asset_tag board_name board_serial board_vendor
		board_version chassis_asset_tag chassis_serial chassis_vendor chassis_version product_name product_serial product_uuid product_version`) {
		facts.Set(name, read(name))
	}
	facts.Set("system_vendor", read("sys_vendor"))
	facts.Set("form_factor", cmp.Or(field(","+chassisTypes, ",", max(0, number(read("chassis_type")))), notAvailable))
	return facts, nil
}
