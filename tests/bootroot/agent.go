//go:build linux

package bootroot

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
)

// Start boots a host named h1 on a network of its own, with the agent installed and enrolled.
func Start(t testing.TB, options Options) *Host {
	t.Helper()
	h := NewNetwork(t).Boot("h1", options)
	h.InstallAgent()
	h.Enroll()
	return h
}

// InstallAgent installs the agent that was built from this checkout, and its unit.
func (h *Host) InstallAgent() {
	h.t.Helper()
	h.Copy(filepath.Join(testkit.Binaries(h.t), "drover-agent"), "/usr/bin/drover-agent")
	h.Copy(filepath.Join(testkit.Root(h.t), "packaging/drover-agent.service"), "/lib/systemd/system/drover-agent.service")
	h.Run("systemctl enable --quiet drover-agent")
}

// Enroll gives the host a certificate from the network's controller, and starts the agent.
func (h *Host) Enroll() {
	h.t.Helper()
	bundle := h.Network.Run(fmt.Sprintf("drover init >/dev/null; drover issue %s --address %s --out -", h.Name, h.Address))
	h.WriteFile("/run/enrolment.pem", []byte(bundle), 0o600)
	h.Run("drover-agent enroll /run/enrolment.pem; rm /run/enrolment.pem; systemctl restart drover-agent")
}

// Play runs a playbook on this host, with more flags for drover play. The test ends if it fails.
func (h *Host) Play(playbook string, flags ...string) string {
	h.t.Helper()
	out, err := h.TryPlay(playbook, flags...)
	if err != nil {
		h.t.Fatalf("drover play: %v\n%s", err, out)
	}
	return out
}

// TryPlay is Play for a playbook that may fail. The playbook is saved in the network's Dir.
func (h *Host) TryPlay(playbook string, flags ...string) (string, error) {
	file, err := os.CreateTemp(h.Network.Dir, "play-*.yml")
	if err != nil {
		return "", err
	}
	defer file.Close()
	if _, err := file.WriteString(playbook); err != nil {
		return "", err
	}
	return output(h.Network.Command("drover", append([]string{"play", file.Name(), "--enrolled", "--limit", h.Name}, flags...)...))
}
