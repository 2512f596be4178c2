//go:build linux

package bootroot

import (
	"strings"
	"testing"
)

func TestHostIsApartFromThisMachine(t *testing.T) {
	network := NewNetwork(t)
	h := network.Boot("h1", Options{Repository: []string{"hello"}})
	if got := h.Run("cat /proc/1/comm /proc/sys/kernel/hostname"); got != "systemd\nh1" {
		t.Errorf("PID 1 and the host's name are %q", got)
	}
	if routes := h.Run("ip route") + network.Run("ip route"); strings.Contains(routes, "default") {
		t.Errorf("there is a route out:\n%s", routes)
	}
	h.Run("apt-get install -y hello; hello")

	before := h.Run("cat /proc/sys/kernel/random/boot_id")
	_, _ = h.Try("systemctl reboot") // The reboot may end the command.
	h.Await("! grep -q " + before + " /proc/sys/kernel/random/boot_id && hello")
}
