//go:build fleet

package fleet

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"sync"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/tests/bootroot"
)

// scratch holds what is built once for all tests.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "drover-fleet-"); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

var buildOnce sync.Map

// built runs a script in the checkout, once, and returns the path that it had as $out.
func built(t *testing.T, name, script string) string {
	t.Helper()
	testkit.Binaries(t)
	out, root := filepath.Join(scratch, name), testkit.Root(t)
	build, _ := buildOnce.LoadOrStore(name, sync.OnceValues(func() ([]byte, error) {
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir, cmd.Env = root, append(os.Environ(), "out="+out, "CGO_ENABLED=0")
		return cmd.CombinedOutput()
	}))
	if log, err := build.(func() ([]byte, error))(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, log)
	}
	return out
}

// dist is the release files for this machine's architecture.
func dist(t *testing.T) string {
	return built(t, "dist", `make -s dist DIST="$out" PLATFORMS=linux/`+runtime.GOARCH)
}

func released(t *testing.T, pattern string) string {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(dist(t), pattern))
	if len(files) != 1 {
		t.Fatalf("dist has %v for %s", files, pattern)
	}
	return files[0]
}

// fromPackage boots h1, installs the .deb on it and enrols it.
func fromPackage(t *testing.T) *bootroot.Host {
	t.Helper()
	h := bootroot.NewNetwork(t).Boot("h1", bootroot.Options{})
	h.Publish(released(t, "drover-agent_*.deb"))
	h.Run("apt-get install -y drover-agent")
	h.Enroll()
	return h
}

func matches(t *testing.T, out string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(`(?m)` + pattern).MatchString(out) {
			t.Fatalf("no match for %q in:\n%s", pattern, out)
		}
	}
}

// fails takes the outcome of a Try that must fail with output that matches.
func fails(t *testing.T, patterns ...string) func(string, error) {
	return func(out string, err error) {
		t.Helper()
		if err == nil {
			t.Fatalf("it succeeded:\n%s", out)
		}
		matches(t, out, patterns...)
	}
}
