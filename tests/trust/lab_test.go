package trust

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
)

func TestLabLeavesNothingBehind(t *testing.T) {
	s := newSite(t)
	s.run(`mkdir tmp alone; cp "$(command -v drover)" alone`)
	const lab = "TMPDIR=$PWD/tmp PATH=/usr/bin:/bin alone/drover lab --hosts 3 -- "
	const nothingLeft = `[ -z "$(ls -A tmp)" ] && ! ls -l /proc/*/exe 2>/dev/null | grep "$PWD/alone"`
	s.run(lab+"drover run all -m ping", `h1, h2, h3 are all this machine`, `h3 \| SUCCESS`)
	s.fails(7, lab+"sh -c 'exit 7'")
	s.fails(128+9, lab+"sh -c 'kill -KILL $$'")
	s.fails(127, lab+"no-such-command", `no-such-command`)
	s.fails(1, lab[:len(lab)-3]+"--agent-config missing.yml true", `missing.yml`)
	s.run(nothingLeft)

	t.Log("its agents end even if it is killed")
	s.run(lab + "sh -c 'kill -KILL $PPID' || rm -r tmp/*")
	s.await(nothingLeft)
}

func TestLabPassesEachSignalOnce(t *testing.T) {
	s := newSite(t)
	// A signal that came twice would be counted before the HUP, which the lab passes on after it.
	s.run(`cat >count.sh <<'END'
trap 'echo caught' INT TERM
trap 'exit 3' HUP
[ -t 0 ] && echo ready
while :; do read -r _; done
END`)
	for _, how := range []string{"Ctrl-C", "INT to the lab", "TERM to the lab", "TERM to the group"} {
		cmd := s.command("exec drover lab --hosts 1 -- sh count.sh")
		terminal, err := pty.Start(cmd)
		if err != nil {
			t.Fatal(err)
		}
		screen := bufio.NewReader(terminal)
		see := func(want string) {
			for line := ""; !strings.Contains(line, want); {
				if line, err = screen.ReadString('\n'); err != nil {
					t.Fatalf("%s: waiting for %q: %v", how, want, err)
				}
			}
		}
		see("ready")
		switch pid := cmd.Process.Pid; how {
		case "Ctrl-C":
			fmt.Fprint(terminal, "\x03")
		case "INT to the lab":
			_ = syscall.Kill(pid, syscall.SIGINT)
		case "TERM to the lab":
			_ = syscall.Kill(pid, syscall.SIGTERM)
		default:
			_ = syscall.Kill(-pid, syscall.SIGTERM)
		}
		see("caught")
		_ = cmd.Process.Signal(syscall.SIGHUP)
		rest, _ := io.ReadAll(screen)
		if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 3 || strings.Contains(string(rest), "caught") {
			t.Errorf("%s: %v, and then %q", how, cmd.ProcessState, rest)
		}
		terminal.Close()
	}
}
