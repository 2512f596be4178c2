// Package testkit gives tests the real binaries, and says which extras they need.
package testkit

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// Root is the top of the checkout.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := root()
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

var root = sync.OnceValues(func() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	return filepath.Dir(strings.TrimSpace(string(out))), err
})

// Binaries returns a folder that holds drover and drover-agent, built from the
// current source. Run such tests with -count=1: Go's test cache can't see that source.
// DROVER_TEST_BINARIES names a folder to use instead, such as one built with -race.
func Binaries(t testing.TB) string {
	t.Helper()
	dir, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

var build = sync.OnceValues(func() (string, error) {
	if dir := os.Getenv("DROVER_TEST_BINARIES"); dir != "" {
		return dir, nil
	}
	top, err := root()
	if err != nil {
		return "", err
	}
	// The lock keeps test packages that run side by side from linking at once.
	dir := filepath.Join(top, "bin")
	if out, err := exec.Command("flock", top, "make", "-s", "-C", top, "build").CombinedOutput(); err != nil {
		return "", fmt.Errorf("make build: %w\n%s", err, out)
	}
	return dir, nil
})

// Environ is the environment for running the binaries: they are first on PATH,
// and none of the developer's Ansible, Drover, colour or CI settings apply. DROVER_HOME is a new folder.
func Environ(t testing.TB) []string {
	t.Helper()
	env := []string{"PATH=" + Binaries(t) + string(os.PathListSeparator) + os.Getenv("PATH")}
	env = append(env, "DROVER_HOME="+filepath.Join(t.TempDir(), "home")) // Even a run on localhost keeps its journal there.
	for _, name := range []string{"HOME", "USER", "LOGNAME", "TMPDIR", "LANG"} {
		if v, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+v)
		}
	}
	return env
}

// Context is the test's own, with a deadline far beyond what anything takes.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// Need skips the test for want of an extra. Where DROVER_TEST_EXTRAS is set, as
// in CI, which installs them all, it fails the test instead.
func Need(t testing.TB, have bool, what string) {
	t.Helper()
	switch {
	case have:
	case os.Getenv("DROVER_TEST_EXTRAS") != "":
		t.Fatalf("this test needs %s", what)
	default:
		t.Skipf("needs %s", what)
	}
}

// NeedProgram returns the path of a program that is an extra.
func NeedProgram(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	Need(t, err == nil, name+" on PATH")
	return path
}

// NeedRoot is for tests that make namespaces or switch users.
func NeedRoot(t testing.TB) {
	t.Helper()
	Need(t, os.Geteuid() == 0 && canUnshare(), "root, with the right to make namespaces")
}

var canUnshare = sync.OnceValue(func() bool {
	return exec.Command("unshare", "--mount", "--pid", "--net", "--fork", "true").Run() == nil
})
