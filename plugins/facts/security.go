package facts

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/drover-project/drover/plugins/sdk"
)

func selinuxFacts(_ context.Context, h *host) (sdk.Values, error) {
	selinux := sdk.NewValues("status", "disabled")
	if enforce := h.text("/sys/fs/selinux/enforce"); enforce != "" && h.exists("/etc/selinux/config") {
		config := h.settings("/etc/selinux/config")
		selinux = sdk.NewValues("status", "enabled", "policyvers", number(h.text("/sys/fs/selinux/policyvers")),
			"config_mode", cmp.Or(config["SELINUX"], "unknown"), "mode", map[string]string{"0": "permissive", "1": "enforcing"}[enforce],
			"type", cmp.Or(config["SELINUXTYPE"], "unknown"))
	}
	// Playbooks test the second fact to learn whether they can trust the first.
	return sdk.NewValues("selinux", selinux, "selinux_python_present", true), nil
}

func apparmorFacts(_ context.Context, h *host) (sdk.Values, error) {
	status := "disabled"
	if h.exists("/sys/kernel/security/apparmor") {
		status = "enabled"
	}
	return sdk.NewValues("apparmor", sdk.NewValues("status", status)), nil
}

func fipsFacts(_ context.Context, h *host) (sdk.Values, error) {
	return sdk.NewValues("fips", h.text("/proc/sys/crypto/fips_enabled") == "1"), nil
}

// capabilityNames are in the order of their bits, as in capabilities(7).
const capabilityNames = `chown dac_override dac_read_search fowner fsetid kill setgid setuid setpcap linux_immutable
net_bind_service net_broadcast net_admin net_raw ipc_lock ipc_owner sys_module sys_rawio sys_chroot sys_ptrace sys_pacct
sys_admin sys_boot sys_nice sys_resource sys_time sys_tty_config mknod lease audit_write audit_control setfcap mac_override
mac_admin syslog wake_alarm block_suspend audit_read perfmon bpf checkpoint_restore`

func capabilityFacts(_ context.Context, h *host) (sdk.Values, error) {
	effective, err := strconv.ParseUint(colonPairs(h.text("/proc/self/status"))["CapEff"], 16, 64)
	if err != nil {
		return sdk.NewValues("system_capabilities_enforced", "N/A", "system_capabilities", "N/A"), nil //nolint:nilerr // Not Linux.
	}
	held, enforced := []string{}, "False"
	if every := uint64(2)<<uint(number(h.text("/proc/sys/kernel/cap_last_cap"))) - 1; effective != every {
		enforced = "True"
		for bit, name := range strings.Fields(capabilityNames) {
			if effective>>bit&1 == 1 {
				held = append(held, "cap_"+name)
			}
		}
	}
	return sdk.NewValues("system_capabilities_enforced", enforced, "system_capabilities", held), nil
}

func sshKeyFacts(_ context.Context, h *host) (sdk.Values, error) {
	var facts sdk.Values
	for _, algorithm := range []string{"dsa", "rsa", "ecdsa", "ed25519"} {
		if words := strings.Fields(h.text("/etc/ssh/ssh_host_" + algorithm + "_key.pub")); len(words) >= 2 {
			facts.Set("ssh_host_key_"+algorithm+"_public", words[1])
			facts.Set("ssh_host_key_"+algorithm+"_public_keytype", words[0])
		}
	}
	return facts, nil
}
