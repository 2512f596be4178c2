package session

import (
	"syscall"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/tests/proc"
)

func TestACommandIsAsUnderSSH(t *testing.T) {
	bothWays(t, func(s *site, d proc.Dir) {
		d.Run(7, `head -c 3000000 /dev/urandom >in; drover shell web1 'cat; echo warned >&2; exit 7' <in >out 2>err`)
		d.Run(0, "cmp in out")
		proc.Match(d.T, d.Read("err"), `^warned$`)
		proc.Match(d.T, d.Run(0, `LC_X=C OTHER=1 drover shell $(id -un)@web1 -- env -u NONE '&&' tty '||' true`),
			`^SSH_CONNECTION=127\.0\.0\.1 \d+ 127\.0\.0\.1 `+s.address[len("127.0.0.1:"):]+`$`,
			`^LC_X=C$`, `^HOME=/`, `not a tty`, `!^OTHER=`, `!SSH_AUTH_SOCK`)
		proc.Match(d.T, d.Run(0, `drover shell web1 '(sleep 0.1; echo late) &'`), `late`)
		d.Run(255, `drover shell web1 'kill -9 $$'`)
		proc.Match(d.T, d.Run(255, "drover shell -u no-such-user web1 true"), `web1: .*no-such-user.*--user`)
		proc.Match(d.T, d.Run(255, "drover shell web9 true"), `no host "web9"`)
		s.awaitAudit(`"event":"end".*"action":"shell".*"result":"exit 7"`)
		proc.Match(d.T, d.Read("state/audit.jsonl"), `!warned`)
	})
}

func TestRsyncAndGitWorkOverIt(t *testing.T) {
	testkit.NeedProgram(t, "rsync")
	testkit.NeedProgram(t, "git")
	s := newSite(t, "tree/a b", "text")
	s.Run(0, `rsync -a -e 'drover shell' tree/ $(id -un)@web1:$PWD/copy/ && diff -r tree copy`)
	s.Run(0, `export GIT_SSH_COMMAND='drover shell'; git init -q --bare -b main origin && git clone -q web1:$PWD/origin work && cd work &&
		git -c user.name=n -c user.email=n@example.com commit -q --allow-empty -m first && git push -q origin HEAD:main`)
	proc.Match(t, s.Run(0, "git -C origin log"), `first`)
}

func TestATerminalResizesControlsJobsAndLeavesNothing(t *testing.T) {
	bothWays(t, func(s *site, d proc.Dir) {
		term := d.StartOnTerminal("exec drover shell web1")
		term.Type("unset HISTFILE; echo $0 $TERM; stty size; test -O $(tty) && tty\n")
		term.Await(`-\w+ xterm\s+30 100\s+/dev/pts/`)
		term.Resize(41, 133)
		term.Type("until stty size | grep 41; do sleep 0.05; done\n")
		term.Await(`41 133`)
		term.Type("sh -c 'echo run$0; exec sleep 600' ning\n")
		term.Await(`running`)
		term.Type("\x1a")
		term.Await(`Stopped`)
		term.Type("kill -9 %1; wait; " + stubborn + "\n")
		pid := term.Await(`pid=(\d+)`)
		term.Type("exit 3\nexit 3\n")
		term.Exits(3)
		awaitEnd(d.T, pid)
		if !term.Restored() {
			d.T.Error("the terminal is left raw")
		}

		term = d.StartOnTerminal("exec drover shell -t web1 'echo ready; sleep 600'")
		term.Await(`ready`)
		term.Type("\r~.")
		term.Exits(255)
	})
}

func TestAKilledClientLeavesNoProcess(t *testing.T) {
	bothWays(t, func(s *site, d proc.Dir) {
		d.Write("stay.sh", stubborn+"; sleep 600")
		shell := d.Start("drover shell web1 \"sh $PWD/stay.sh\"")
		pid := shell.Await(`pid=(\d+)`)
		shell.Signal(syscall.SIGKILL)
		awaitEnd(d.T, pid)
		s.awaitAudit(`"action":"shell".*"result":"abandoned"`)
	})
}
