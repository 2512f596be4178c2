package facts

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/drover-project/drover/plugins/sdk"
)

// collector finds one family of facts, named without their prefix.
type collector struct {
	name    string
	subset  string // The gather_subset that it belongs to.
	collect func(context.Context, *host) (sdk.Values, error)
}

func collectors() []collector {
	return []collector{
		{"platform", "platform", platformFacts},
		{"host name", "platform", fqdnFacts},
		{"Python", "platform", pythonFacts("python_version")},
		{"python", "python", pythonFacts("python")},
		{"distribution", "distribution", distributionFacts},
		{"lsb", "lsb", lsbFacts},
		{"pkg_mgr", "pkg_mgr", packageManagerFacts},
		{"service_mgr", "service_mgr", serviceManagerFacts},
		{"systemd", "systemd", systemdFacts},
		{"selinux", "selinux", selinuxFacts},
		{"apparmor", "apparmor", apparmorFacts},
		{"fips", "fips", fipsFacts},
		{"caps", "caps", capabilityFacts},
		{"ssh_pub_keys", "ssh_pub_keys", sshKeyFacts},
		{"chroot", "chroot", chrootFacts},
		{"cmdline", "cmdline", cmdlineFacts},
		{"date_time", "date_time", dateTimeFacts},
		{"env", "env", envFacts},
		{"user", "user", userFacts},
		{"dns", "dns", dnsFacts},
		{"loadavg", "loadavg", loadFacts},
		{"local", "local", localFacts},
		{"virtual", "virtual", virtualFacts},
		{"processor", "hardware", processorFacts},
		{"memory", "hardware", memoryFacts},
		{"firmware", "hardware", firmwareFacts},
		{"devices", "hardware", deviceFacts},
		{"mounts", "hardware", mountFacts},
		{"lvm", "hardware", lvmFacts},
		{"iscsi", "iscsi", iscsiFacts},
		{"nvme", "nvme", nvmeFacts},
		{"fibre_channel_wwn", "fibre_channel_wwn", fibreChannelFacts},
		{"facter", "facter", facterFacts},
		{"ohai", "ohai", ohaiFacts},
		{"network", "network", networkFacts},
	}
}

// prefix begins the names of the collector's facts.
func (c collector) prefix() string {
	if c.subset == "facter" || c.subset == "ohai" {
		return c.subset + "_"
	}
	return "ansible_"
}

type subset struct {
	minimal        bool   // It is part of "min".
	aliases, needs string // Names with spaces between.
}

func subsets() map[string]subset {
	return map[string]subset{
		"apparmor": {minimal: true}, "cmdline": {minimal: true}, "date_time": {minimal: true}, "dns": {minimal: true},
		"env": {minimal: true}, "fips": {minimal: true}, "local": {minimal: true}, "lsb": {minimal: true},
		"python": {minimal: true}, "selinux": {minimal: true},
		"facter": {}, "fibre_channel_wwn": {}, "iscsi": {}, "loadavg": {}, "nvme": {}, "ohai": {}, "systemd": {},
		"caps":         {true, "system_capabilities system_capabilities_enforced", ""},
		"distribution": {true, "distribution_major_version distribution_release distribution_version os_family", ""},
		"pkg_mgr":      {true, "", "distribution"},
		"platform":     {true, "architecture kernel kernel_version machine machine_id python_version system", ""},
		"service_mgr":  {true, "", "platform distribution"},
		"ssh_pub_keys": {true, "ssh_host_pub_keys ssh_host_key_dsa_public ssh_host_key_ecdsa_public " +
			"ssh_host_key_ed25519_public ssh_host_key_rsa_public", ""},
		"user":     {true, "effective_group_ids effective_user_id real_user_id user_dir user_gecos user_gid user_id user_shell user_uid", ""},
		"chroot":   {false, "is_chroot", ""},
		"hardware": {false, "devices mounts processor processor_cores processor_count", "platform"},
		"network":  {false, "all_ipv4_addresses all_ipv6_addresses default_ipv4 default_ipv6 interfaces", "platform distribution"},
		"virtual":  {false, "virtualization_role virtualization_tech_guest virtualization_tech_host virtualization_type", ""},
	}
}

// choose applies gather_subset. What is named wins over what ! leaves out.
func choose(all []collector, asked []string) ([]collector, error) {
	table, owners := subsets(), map[string]string{}
	for name, s := range table {
		for _, alias := range append(strings.Fields(s.aliases), name) {
			owners[alias] = name
		}
	}
	has := func(word string) bool { return slices.Contains(asked, word) }
	wanted := map[string]bool{}
	for name, s := range table {
		implied := s.minimal && !has("!min") || !s.minimal && has("all") && !has("!all")
		wanted[name] = implied && !has("!"+name)
	}
	for _, word := range asked {
		if owner, ok := owners[word]; ok {
			wanted[owner] = true
		} else if word != "all" && word != "min" && !strings.HasPrefix(word, "!") {
			return nil, fmt.Errorf("gather_subset has no subset %q; the choices are all, min, %s",
				word, strings.Join(slices.Sorted(maps.Keys(owners)), ", "))
		}
	}
	for name, s := range table {
		for needed := range strings.FieldsSeq(s.needs) {
			wanted[needed] = wanted[needed] || wanted[name]
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(c collector) bool { return !wanted[c.subset] }), nil
}
