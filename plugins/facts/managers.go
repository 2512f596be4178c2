package facts

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"

	"github.com/drover-project/drover/plugins/sdk"
)

// PackageManager is the fact pkg_mgr: apt, dnf, dnf5, yum, zypper, apk, pacman,
// portage, atomic_container or unknown.
func PackageManager() string { return tree("").packageManager() }

func (t tree) packageManager() string {
	family := t.distribution().Family
	if family == "RedHat" && t.exists("/run/ostree-booted") {
		return "atomic_container"
	}
	// One family's manager may be installed on another, so the host's own comes first.
	found := ""
	for _, m := range []struct{ name, family, program string }{
		{"apt", "Debian", "/usr/bin/apt-get"},
		{"dnf", "RedHat", "/usr/bin/dnf"},
		{"dnf", "RedHat", "/usr/bin/microdnf"},
		{"dnf", "RedHat", "/usr/bin/dnf5"},
		{"yum", "RedHat", "/usr/bin/yum"},
		{"zypper", "Suse", "/usr/bin/zypper"},
		{"apk", "Alpine", "/sbin/apk"},
		{"pacman", "Archlinux", "/usr/bin/pacman"},
		{"portage", "Gentoo", "/usr/bin/emerge"},
	} {
		program, err := filepath.EvalSymlinks(t.path(m.program))
		if err != nil {
			continue
		}
		if filepath.Base(program) == "dnf5" {
			m.name = "dnf5"
		}
		if m.family == family {
			return m.name
		}
		found = cmp.Or(found, m.name)
	}
	return cmp.Or(found, "unknown")
}

// ServiceManager is the fact service_mgr, such as systemd, openrc or sysvinit.
// In a container with no init it is the name of the first process.
func ServiceManager() string { return tree("").serviceManager() }

func (t tree) serviceManager() string {
	if first := t.text("/proc/1/comm"); first != "" && first != "init" && !strings.HasSuffix(first, "sh") {
		return cmp.Or(map[string]string{"procd": "openwrt_init", "runit-init": "runit", "svscan": "svc", "openrc-init": "openrc"}[first], first)
	}
	switch {
	case t.exists("/run/systemd/system"):
		return "systemd"
	case t.exists("/sbin/initctl") && t.exists("/etc/init"):
		return "upstart"
	case t.exists("/sbin/openrc"):
		return "openrc"
	case t.target("/sbin/init") == "systemd":
		return "systemd"
	case t.exists("/etc/init.d"):
		return "sysvinit"
	}
	return "service"
}

func packageManagerFacts(_ context.Context, h *host) (sdk.Values, error) {
	return sdk.NewValues("pkg_mgr", h.packageManager()), nil
}

func serviceManagerFacts(_ context.Context, h *host) (sdk.Values, error) {
	return sdk.NewValues("service_mgr", h.serviceManager()), nil
}

func systemdFacts(ctx context.Context, h *host) (sdk.Values, error) {
	program, _ := h.task.LookPath("systemctl")
	if program == "" || !h.exists("/run/systemd/system") {
		return nil, nil
	}
	said, err := h.describe(ctx, "", []string{program}, "--version")
	if err != nil {
		return nil, err
	}
	version := number(field(field(said, "\n", 0), " ", 1))
	return sdk.NewValues("systemd", sdk.NewValues("features", field(said, "\n", 1), "version", version)), nil
}
