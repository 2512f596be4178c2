package facts

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/testkit"
)

func TestADeadMountCostsOnlyItsSizes(t *testing.T) {
	const mountPoint = "DROVER_TEST_MOUNT_POINT"
	if dir := os.Getenv(mountPoint); dir != "" {
		gatherBesideDeadMount(t, dir)
		return
	}
	testkit.NeedRoot(t)
	testkit.Need(t, tree("").exists("/dev/fuse"), "/dev/fuse")
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), mountPoint+"="+t.TempDir())
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS} // Go makes its mounts private too.
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func gatherBesideDeadMount(t *testing.T, dir string) {
	fuse, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(fuse)
	if err := unix.Mount("server:/dead", dir, "fuse", 0, fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0", fuse)); err != nil {
		t.Fatal(err)
	}
	for range 20 {
		facts, warnings := run(t, "", collectors(), args{"gather_subset": "!all,!min,mounts", "gather_timeout": 2, "python_interpreter": "none"})
		if !strings.Contains(warnings, "the sizes of the mount "+dir) || !strings.Contains(fmt.Sprint(facts["ansible_mounts"]), "server:/dead") {
			t.Fatalf("got %v with the warnings %s", facts["ansible_mounts"], warnings)
		}
	}
	stacks := make([]byte, 1<<20)
	if waiting := strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "unix.Statfs("); waiting != 1 {
		t.Errorf("%d threads wait on the mount", waiting)
	}
}
