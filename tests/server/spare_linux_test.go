package server

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-project/drover/tests/proc"
)

// awaitSpare gives the pid of the process that a server has started for its next job.
func awaitSpare(r *rig) (pid string) {
	r.T.Helper()
	children := fmt.Sprintf("cat /proc/%d/task/*/children 2>/dev/null || true", r.server.Process.Pid)
	waits := func() bool {
		if log := r.server.Output(); strings.Count(log, "job started") != strings.Count(log, "job ended") {
			return false
		}
		pid = strings.TrimSpace(r.Run(0, children))
		return pid != ""
	}
	if !proc.Eventually(waits) {
		r.T.Fatal("the server has started no process ahead")
	}
	return pid
}

func TestAProcessThatWasStartedAheadServesOneJobOrIsReplaced(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", "site.yml", onLocalhost(`echo "id $DROVER_JOB_ID"`))
	run := func() {
		id := r.detach("site.yml --stream")
		proc.Match(t, r.Run(0, "drover jobs watch "+id), `\] id `+id)
	}
	run()
	first := awaitSpare(r)
	run()
	if !gone("/proc/" + first) {
		t.Error("the process that was started ahead did not take the next job")
	}
	killed := awaitSpare(r)
	r.Run(0, fmt.Sprintf("kill -KILL %s; while grep -qs '^State:.[^Z]' /proc/%[1]s/task/*/status; do sleep 0.01; done", killed))
	run()
	last := awaitSpare(r)
	r.server.Signal(syscall.SIGKILL)
	r.Run(0, fmt.Sprintf("while grep -qs '^State:.[^Z]' /proc/%s/status; do sleep 0.01; done", last))
}
