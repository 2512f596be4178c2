// Package containers runs plays in real chroots and in podman's and buildah's containers.
package containers

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
)

// scenario runs a script of testdata in namespaces of its own, which end with it.
func scenario(t *testing.T, script string, programs ...string) {
	t.Parallel()
	testkit.NeedRoot(t)
	for _, program := range programs {
		testkit.NeedProgram(t, program)
	}
	data, err := filepath.Abs("testdata")
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(testkit.Context(t), "unshare", "--mount", "--pid", "--net", "--uts", "--ipc", "--cgroup",
		"--fork", "--kill-child", "--mount-proc", "bash", filepath.Join(data, script))
	cmd.Dir = t.TempDir()
	cmd.Env = append(testkit.Environ(t), "DATA="+data, "HOME="+cmd.Dir, "DROVER_HOME=")
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestChroot(t *testing.T)  { scenario(t, "chroot.sh") }
func TestPodman(t *testing.T)  { scenario(t, "podman.sh", "podman", "crun") }
func TestBuildah(t *testing.T) { scenario(t, "buildah.sh", "buildah") }

func TestMolecule(t *testing.T) { scenario(t, "molecule.sh", "podman", "crun", "molecule") }
