package output

import (
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/drover-project/drover/internal/testkit"
	"github.com/drover-project/drover/tests/proc"
)

const (
	ctrlC = "\x03"
	head  = "- hosts: all\n  gather_facts: false\n"
	after = "    - shell: touch {{ dir }}/after\n"
	play  = "drover play play.yml -e dir=$PWD"
)

// hereAndOnServer runs a test twice, since a job must behave as a local run does.
func hereAndOnServer(t *testing.T, playbook string, test func(*testing.T, proc.Dir)) {
	t.Parallel()
	for name, flags := range map[string]string{"here": "--hosts 2", "server": "--hosts 2 --server"} {
		t.Run(name, func(t *testing.T) {
			if t.Parallel(); name == "server" {
				testkit.NeedIsolation(t)
			}
			d, _ := proc.NewDir(t, "play.yml", playbook).Lab(flags)
			test(t, d)
		})
	}
}

func TestCtrlCAtAPauseUnderAWrapper(t *testing.T) {
	hereAndOnServer(t, head+"  tasks:\n    - ping:\n    - pause: {prompt: Go on, echo: false}\n"+after, func(t *testing.T, d proc.Dir) {
		// This wrapper gets the signal from the terminal, and passes it on as well.
		term := d.StartOnTerminal(`exec 3<&0; env --default-signal=INT ` + play + ` <&3 & pid=$!; trap 'kill -INT $pid' INT; wait $pid; wait $pid; echo "exit $?"`)
		term.Await(`Go on: `)
		if term.Restored() {
			t.Error("the hidden prompt echoes")
		}
		term.Type("half a secr" + ctrlC)
		term.Await(`exit \d+`)
		proc.Match(t, term.Exits(0), `exit 99`, `PLAY RECAP`, `h1\S* +: \S*ok=1 `, `!half a secr`)
		if !term.Restored() || d.Run(0, "ls") != "play.yml\n" {
			t.Error("the terminal was left changed, or the run went on")
		}
	})
}

func TestAnswersAndEnterAtATimedPause(t *testing.T) {
	playbook := head + `  vars_prompt:
    - {name: word, prompt: Password}
    - {name: who, prompt: Name, private: false}
  tasks:
    - assert: {that: "word == 'swordfish' and who == 'me'", quiet: true}
    - pause: {minutes: 30}
`
	hereAndOnServer(t, playbook, func(t *testing.T, d proc.Dir) {
		term := d.StartOnTerminal("exec " + play)
		for _, step := range [][2]string{{"Password: ", "swordfish\r"}, {"Name: ", "me\r"}, {`Pausing for 1800 seconds.*: `, "\r"}} {
			term.Await(step[0])
			term.Type(step[1])
		}
		term.Exits(0)
		term.Await(`PLAY RECAP`)
		proc.Match(t, term.Output(), `Name: me`, `!swordfish`)
	})
}

func TestWithNoTerminalNothingWaits(t *testing.T) {
	hereAndOnServer(t, head+"  tasks:\n    - pause: {prompt: Go on}\n", func(t *testing.T, d proc.Dir) {
		d.Write("ask.yml", head+"  vars_prompt: [{name: release}]\n  tasks: [ping: ]\n")
		proc.Match(t, d.Run(0, play+" <&-"), `^prompt: Go on`, `WARNING.*no terminal`)
		proc.Match(t, d.Run(1, "drover play ask.yml </dev/null"), `ERROR.*release`, `!TASK`)
	})
}

func TestTermStopsRemoteWork(t *testing.T) {
	hereAndOnServer(t, head+"  tasks:\n    - shell: echo pid $$; exec sleep 600\n"+after, func(t *testing.T, d proc.Dir) {
		run := d.Start(play + " --stream --limit h1")
		pid, _ := strconv.Atoi(run.Await(`^\[h1\] pid (\d+)\n`)) // The line comes while its task runs.
		run.Signal(syscall.SIGTERM)
		proc.Match(t, run.Exits(99), `^cancelled: \[h1\]`, `PLAY RECAP`, `the run was cancelled`)
		if !proc.Eventually(func() bool { return syscall.Kill(pid, 0) != nil }) || d.Run(0, "ls") != "play.yml\n" {
			t.Error("the task, or the run, went on")
		}
	})
}

func TestASecondCtrlCExitsAtOnce(t *testing.T) {
	t.Parallel()
	d, _ := proc.NewDir(t).Lab("--hosts 1")
	// A stopped agent never confirms the cancellation, so only the second Ctrl-C can end this soon.
	term := d.StartOnTerminal(`exec drover run all -m shell -a 'echo agent $(cut -d" " -f4 /proc/$PPID/stat); sleep 600'`)
	agent, _ := strconv.Atoi(term.Await(`agent (\d+)\r`))
	proc.Must(t, syscall.Kill(agent, syscall.SIGSTOP))
	defer func() { _ = syscall.Kill(agent, syscall.SIGCONT) }()
	term.Type(ctrlC)
	term.Await(`Interrupt again`)
	proc.Eventually(func() bool { return term.Process.Process.Signal(syscall.SIGINT) != nil })
	proc.Match(t, term.Exits(99), `!the run was cancelled`)
}

func TestTheStatusAreaNamesSlowHostsAndGoesAway(t *testing.T) {
	t.Parallel()
	wait := "  tasks:\n    - name: Migrate\n      shell: '{{ inventory_hostname }}=1; until [ \"$h1\" ] || [ -e {{ dir }}/go ]; do sleep 0.05; done'\n"
	d, _ := proc.NewDir(t, "play.yml", head+wait).Lab("--hosts 2")
	term := d.StartOnTerminal("exec " + play)
	term.Await(`Migrate: 1 of 2 hosts done\r\n.*waiting for h2 \(\ds\)`)
	d.Write("go", "")
	term.Exits(0)
	term.Await(`ignored=0 +\r\n.*ignored=0`)
	if !proc.Eventually(func() bool {
		return strings.LastIndex(term.Output(), "\x1b[3A\x1b[J") > strings.LastIndex(term.Output(), "waiting for")
	}) {
		t.Errorf("the status was left on the screen: %q", term.Output())
	}
	proc.Match(t, term.Output(), `\x1b\[0;33mchanged: \[h2\]`)

	plain := d.With("NO_COLOR=1").StartOnTerminal("exec " + play)
	plain.Await(`ignored=0 +\r\n.*ignored=0`)
	proc.Match(t, plain.Output(), `!\x1b\[0;3`)
}
