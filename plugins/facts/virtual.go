package facts

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/drover-project/drover/plugins/sdk"
)

// virtualFacts names the innermost technology: a container before the machine
// that it runs in, and either before what this host offers to guests.
func virtualFacts(_ context.Context, h *host) (sdk.Values, error) {
	guest, offered := []string{}, []string{}
	container := h.container()
	for _, name := range []string{container, h.hypervisor()} {
		if name != "" {
			guest = append(guest, name)
		}
	}
	if strings.Contains(h.text("/proc/xen/capabilities"), "control_d") {
		guest, offered = slices.DeleteFunc(guest, func(name string) bool { return name == "xen" }), append(offered, "xen")
	}
	if h.exists("/dev/kvm") || h.exists("/sys/module/kvm/initstate") {
		offered = append(offered, "kvm")
	}
	if h.exists("/sys/module/vboxdrv") {
		offered = append(offered, "virtualbox")
	}
	kind, role := notAvailable, notAvailable
	if len(guest) > 0 {
		kind, role = guest[0], "guest"
	} else if len(offered) > 0 {
		kind, role = offered[0], "host"
	}
	if container != "" && container != "container" {
		guest = append(guest, "container")
	}
	slices.Sort(guest)
	return sdk.NewValues("virtualization_type", kind, "virtualization_role", role,
		"virtualization_tech_guest", guest, "virtualization_tech_host", offered), nil
}

func (t tree) container() string {
	cgroup := t.text("/proc/1/cgroup")
	declared := field(field("\x00"+t.text("/proc/1/environ"), "\x00container=", 1), "\x00", 0)
	switch {
	case strings.Contains(cgroup, "/docker/") || strings.Contains(cgroup, "/docker-"):
		return "docker"
	case strings.Contains(cgroup, "/lxc/") || strings.Contains(cgroup, "/machine.slice/machine-lxc") || strings.HasPrefix(declared, "lxc"):
		return "lxc"
	case strings.Contains(cgroup, "/system.slice/containerd.service"):
		return "containerd"
	case declared == "podman":
		return "podman"
	case declared != "":
		return "container"
	case t.exists("/.dockerenv"):
		return "docker"
	case t.exists("/proc/vz") && !t.exists("/proc/bc"):
		return "openvz"
	}
	return t.text("/run/systemd/container")
}

func (t tree) hypervisor() string {
	if t.exists("/proc/xen") {
		return "xen"
	}
	product, vendor := t.text(dmiDir, "product_name"), t.text(dmiDir, "sys_vendor")
	switch {
	case vendor == "oVirt":
		return "oVirt"
	case vendor == "Red Hat" && t.text(dmiDir, "product_family") == "RHV":
		return "RHV"
	case strings.HasPrefix(product, "VMware"):
		return "VMware"
	case product == "Virtual Machine" && vendor == "Microsoft Corporation":
		return "VirtualPC"
	}
	signs := map[string]string{
		"KVM": "kvm", "KVM Server": "kvm", "Bochs": "kvm", "AHV": "kvm", "QEMU": "kvm", "Amazon EC2": "kvm", "DigitalOcean": "kvm",
		"Google": "kvm", "Scaleway": "kvm", "Nutanix": "kvm", "Hetzner": "kvm", "KubeVirt": "KubeVirt", "RHEV Hypervisor": "RHEV",
		"OpenStack Compute": "openstack", "OpenStack Nova": "openstack", "OpenStack Foundation": "openstack",
		"Xen": "xen", "innotek GmbH": "virtualbox", "Parallels Software International Inc.": "parallels", "BHYVE": "bhyve",
	}
	return cmp.Or(signs[product], signs[t.text(dmiDir, "bios_vendor")], signs[vendor])
}
