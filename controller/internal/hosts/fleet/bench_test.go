package fleet_test

import (
	"os/exec"
	"testing"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
)

func direct(b *testing.B) *host {
	h := newHost(b)
	h.target.Address = h.address
	h.ok(call("ping"))
	return h
}

// BenchmarkBareShell is the floor for BenchmarkShell.
func BenchmarkBareShell(b *testing.B) {
	for b.Loop() {
		cmd := exec.Command("/bin/sh", "-c", "echo hi")
		cmd.Env = []string{}
		_, err := cmd.Output()
		check(b, err)
	}
}

func BenchmarkShell(b *testing.B) {
	h := direct(b)
	for b.Loop() {
		h.ok(call("shell", "cmd", "echo hi"))
	}
}

func BenchmarkPing(b *testing.B) {
	h := direct(b)
	for b.Loop() {
		h.ok(call("ping"))
	}
}

func BenchmarkColdConnection(b *testing.B) {
	h := direct(b)
	for b.Loop() {
		h.Reset(h.target)
		h.ok(call("ping"))
	}
}

func BenchmarkPull(b *testing.B) {
	h := direct(b)
	h.installProbe()
	pull, part := call("echo_sources", "how", "discard"), source(make([]byte, 16<<20))
	pull.Sources = make([]remote.Source, 32)
	for i := range pull.Sources {
		pull.Sources[i] = part
	}
	b.SetBytes(512 << 20)
	for b.Loop() {
		h.ok(pull)
	}
}
