package trust

import (
	"strings"
	"syscall"
	"testing"

	"github.com/drover-project/drover/tests/proc"
)

// The script wakes often, since a shell that blocks in read can sleep through a signal that came just before.
const countSignals = `trap 'echo caught' INT TERM
trap 'echo over; exit 3' HUP
[ -t 0 ] && echo ready
while :; do sleep 0.02; done`

func TestLabPassesEachSignalOnce(t *testing.T) {
	for how, send := range map[string]func(lab *proc.Terminal){
		"Ctrl-C":            func(lab *proc.Terminal) { lab.Type("\x03") },
		"INT to the lab":    func(lab *proc.Terminal) { lab.Signal(syscall.SIGINT) },
		"TERM to the lab":   func(lab *proc.Terminal) { lab.Signal(syscall.SIGTERM) },
		"TERM to the group": func(lab *proc.Terminal) { _ = syscall.Kill(-lab.Cmd.Process.Pid, syscall.SIGTERM) },
		"TERM to the group, which the lab hears along with the HUP": func(lab *proc.Terminal) {
			lab.Signal(syscall.SIGSTOP)
			_ = syscall.Kill(-lab.Cmd.Process.Pid, syscall.SIGTERM)
		},
	} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			lab := proc.NewDir(t, "count.sh", countSignals).StartOnTerminal("exec drover lab --hosts 1 -- sh count.sh")
			lab.Await("ready")
			send(lab)
			lab.Await("caught")
			// A signal that came twice would be counted before the HUP, which the lab passes on after it.
			lab.Signal(syscall.SIGHUP)
			lab.Signal(syscall.SIGCONT)
			lab.Await("over")
			if screen := lab.Exits(3); strings.Count(screen, "caught") != 1 {
				t.Errorf("the command did not get the signal once:\n%s", screen)
			}
		})
	}
}
