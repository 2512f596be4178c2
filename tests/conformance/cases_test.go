// Package conformance runs playbooks and templates whose answers were recorded
// from ansible-core, and expects the same from Drover.
package conformance

import (
	"context"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/drover-project/drover/internal/py/shlex"
	"github.com/drover-project/drover/internal/testkit"
)

var record = flag.Bool("record", false, "write each case's want.json from ansible-playbook")

var hosts = []string{"h1", "h2", "h3"}

// outcome is what a case is judged by; the playbook asserts the rest itself.
type outcome struct {
	Exit  int                       `json:"exit"`
	Recap map[string]map[string]int `json:"recap"`
}

func TestCases(t *testing.T) {
	if *record {
		eachCase(t, recordCase)
		return
	}
	var cases, looks atomic.Int64
	t.Cleanup(func() {
		const many = 50 // A run of fewer may have no task that looks.
		t.Logf("%d cases took %d looks", cases.Load(), looks.Load())
		if cases.Load() > many && looks.Load() == 0 {
			t.Error("no case looked ahead")
		}
	})
	eachCase(t, func(t *testing.T, dir string) {
		tmp := t.TempDir() // Both runs have the same, since files may hold its name.
		got, output := runCase(t, dir, tmp, []string{"DROVER_LOOK_AHEAD=always"}, countingLooks())
		cases.Add(1)
		looks.Add(int64(strings.Count(output, `"look":true`)))
		checkOutcome(t, dir, got, output)
		t.Run("job", func(t *testing.T) { checkAsJob(t, dir, tmp) })
	})
}

func inLab(flags ...string) []string {
	return slices.Concat([]string{"drover", "lab", "--hosts", strings.Join(hosts, ",")}, flags, []string{"--", "drover", "play"})
}

// countingLooks is inLab, and then prints the looks in the agents' audit logs. The job runs in order, and must leave the same files.
func countingLooks() []string {
	const script = `drover play "$@"; code=$?; grep -rh --include=audit.jsonl '"end".*"look":true' "$DROVER_HOME/.."; exit $code`
	lab := inLab()
	return append(lab[:slices.Index(lab, "--")+1], "sh", "-c", script, "sh")
}

func eachCase(t *testing.T, run func(t *testing.T, dir string)) {
	syscall.Umask(0o022)
	plays, err := filepath.Glob("cases/*/*/play.yml")
	if err != nil || len(plays) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, play := range plays {
		dir := filepath.Dir(play)
		t.Run(strings.TrimPrefix(dir, "cases/"), func(t *testing.T) {
			t.Parallel()
			needExtras(t, dir)
			run(t, dir)
		})
	}
}

// needExtras asks for the programs that a case lists in its file "needs".
func needExtras(t *testing.T, dir string) {
	if strings.HasPrefix(dir, "cases/python/") {
		testkit.NeedProgram(t, "ansible-playbook")
	}
	needs, _ := os.ReadFile(filepath.Join(dir, "needs"))
	for program := range strings.FieldsSeq(string(needs)) {
		testkit.NeedProgram(t, program)
	}
}

func checkOutcome(t *testing.T, dir string, got outcome, output string) {
	var want outcome
	data, err := os.ReadFile(filepath.Join(dir, "want.json"))
	must(t, err)
	must(t, json.Unmarshal(data, &want))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-Ansible +Drover:\n%s\n%s", diff, output)
	}
}

func recordCase(t *testing.T, dir string) {
	ansible := testkit.NeedProgram(t, "ansible-playbook")
	got, output := runCase(t, dir, t.TempDir(), []string{
		"ANSIBLE_PYTHON_INTERPRETER=" + filepath.Join(filepath.Dir(ansible), "python3"),
		"ANSIBLE_HOME=" + t.TempDir(), "ANSIBLE_REMOTE_TEMP=" + t.TempDir(),
	}, []string{ansible, "-c", "local"})
	t.Log(output)
	data, err := json.MarshalIndent(got, "", "  ")
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "want.json"), append(data, '\n'), 0o644))
}

func runCase(t *testing.T, dir, tmp string, env, command []string) (outcome, string) {
	work, base := filepath.Join(tmp, "work"), filepath.Join(tmp, "base")
	must(t, os.CopyFS(work, os.DirFS(dir)))
	for _, host := range hosts {
		must(t, os.MkdirAll(filepath.Join(base, host), 0o755))
	}
	if _, err := os.Stat(filepath.Join(work, "inventory")); err != nil {
		must(t, os.WriteFile(filepath.Join(work, "inventory"), []byte(strings.Join(hosts, "\n")+"\n"), 0o644))
	}
	text, _ := os.ReadFile(filepath.Join(work, "args"))
	args, err := shlex.Split(string(text))
	must(t, err)

	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	// env finds the command on the PATH that it is given.
	cmd := exec.CommandContext(ctx, "env", command...)
	cmd.Args = append(append(cmd.Args, "-i", "inventory", "play.yml", "-e", "base="+base), args...)
	cmd.Dir, cmd.Env = work, append(testkit.Environ(t), env...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return outcome{Exit: cmd.ProcessState.ExitCode(), Recap: parseRecap(string(output))}, string(output)
}

var (
	recapLine  = regexp.MustCompile(`(?m)^(\S+)[ \t]+:[ \t]+(ok=\d+(?:[ \t]+\w+=\d+)*)\s*$`)
	recapCount = regexp.MustCompile(`(\w+)=(\d+)`)
)

func parseRecap(output string) map[string]map[string]int {
	recap := map[string]map[string]int{}
	_, table, _ := strings.Cut(output, "PLAY RECAP")
	for _, line := range recapLine.FindAllStringSubmatch(table, -1) {
		recap[line[1]] = map[string]int{}
		for _, count := range recapCount.FindAllStringSubmatch(line[2], -1) {
			recap[line[1]][count[1]], _ = strconv.Atoi(count[2])
		}
	}
	return recap
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
