package output

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/tests/proc"
)

// TestMain doubles as a parent that never reaps: orphans come to it, as to a container's PID 1, and stay.
func TestMain(m *testing.M) {
	if line := os.Getenv("NEVER_REAP"); line != "" {
		_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
		cmd := proc.Dir{Env: os.Environ()}.Command(line)
		out, _ := cmd.CombinedOutput()
		_, err := unix.Wait4(-1, nil, unix.WNOHANG, nil)
		fmt.Printf("%schildren: %v\n", out, err)
		return
	}
	os.Exit(m.Run())
}

func TestFiftyRunsUnderAParentThatNeverReaps(t *testing.T) {
	t.Parallel()
	d, _ := proc.NewDir(t, "job.sh", "exit $1\n", "play.yml", head+`  tasks:
    - copy: {src: job.sh, dest: "{{ dir }}/{{ inventory_hostname }}.sh"}
    - {command: "true", delegate_to: localhost, run_once: true}
    - command: sh {{ dir }}/{{ inventory_hostname }}.sh {{ code }}
`).Lab("--hosts 2")
	self, err := os.Executable()
	proc.Must(t, err)
	loop := `for i in $(seq 50); do ` + play + ` -e code=$((i % 2)) >/dev/null 2>&1; printf %s $?; done; echo`
	proc.Match(t, d.With("NEVER_REAP="+loop).Run(0, self), "^"+strings.Repeat("20", 25)+"$", `children: no child processes`)
	// The same parent does notice an orphan.
	proc.Match(t, d.With("NEVER_REAP=(true &)").Run(0, self), `children: <nil>`)
}

func TestARollingRestartWithATemplateErrorIsTheSameFromInsideTheFleet(t *testing.T) {
	t.Parallel()
	d, _ := proc.NewDir(t, "outside", "h1\nh2\nh3\n", "inside", "h1 ansible_connection=local\nh2\nh3\n", "play.yml", head+`  serial: 1
  tasks:
    - name: Restart
      shell: echo {{ inventory_hostname }} >> {{ dir }}/restarted
    - name: Check health
      command: echo green
      register: health
      until: health.stdout | trim is search(wanted_colour)
      delay: 0
`).Lab("--hosts 3")
	var outputs []string
	for _, inventory := range []string{"outside", "inside"} {
		outputs = append(outputs, d.Run(2, "rm -f restarted; "+play+" -i "+inventory))
		proc.Match(t, outputs[len(outputs)-1], `ERROR.*play\.yml:10:\d+: .*wanted_colour.* is undefined`, `^ +10 \| +until: health`, `^ +\| +\^$`,
			`^h1 +: ok=1 +changed=1 +unreachable=0 +failed=1`, `!^h2 `)
		if got := d.Read("restarted"); got != "h1\n" {
			t.Errorf("restarted from %s: %q", inventory, got)
		}
		proc.Match(t, d.Run(0, play+" -e wanted_colour=green -i "+inventory), `^h3 +: ok=2 `)
	}
	proc.Match(t, outputs[0], `^Logging in as \S+, the default user of h1\.$`)
	proc.Match(t, outputs[1], `^Running on the controller as \S+\.$`)
	varying := regexp.MustCompile(`resume run-\w+|"(delta|start|end)": "[^"]*"|(Logging in|Running on the controller) as .*`)
	if varying.ReplaceAllString(outputs[0], "") != varying.ReplaceAllString(outputs[1], "") {
		t.Errorf("from outside:\n%s\nfrom inside:\n%s", outputs[0], outputs[1])
	}
}
