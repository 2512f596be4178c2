package output

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/drover-project/drover/tests/proc"
)

func peakMiB(t *testing.T, pid int) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	proc.Must(t, err)
	kib, _ := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	return kib >> 10
}

// stalled starts a run whose reader takes one byte, and then nothing until the test reads on.
func stalled(t *testing.T, d proc.Dir, line string) (*proc.Process, *os.File) {
	reader, writer, err := os.Pipe()
	proc.Must(t, err)
	t.Cleanup(func() { _ = reader.Close() })
	cmd := d.Command("exec " + line)
	cmd.Stdout = writer
	run := proc.Start(t, cmd)
	proc.Must(t, writer.Close())
	_, err = reader.Read(make([]byte, 1))
	proc.Must(t, err)
	return run, reader
}

func TestAGibibyteToAStalledReader(t *testing.T) {
	t.Parallel()
	const lines, width = 1 << 20, 1023
	task := fmt.Sprintf("  tasks:\n    - shell: yes $(printf %%0%dd 0) | head -n %d\n      ignore_errors: true\n    - shell: echo done; sleep 600\n", width, lines)
	d, _ := proc.NewDir(t, "play.yml", head+task).Lab("--hosts 1")
	run, reader := stalled(t, d, play+" --stream")
	awaitStandstill(t, run.Process.Pid)
	got, buf, tail := 0, make([]byte, 1<<20), []byte(nil)
	for !bytes.Contains(tail, []byte("[h1] done\n")) {
		n, err := reader.Read(buf)
		proc.Must(t, err)
		got += bytes.Count(buf[:n], []byte("\n"))
		tail = append(tail[max(0, len(tail)-16):], buf[max(0, n-64):n]...)
	}
	if peak := peakMiB(t, run.Process.Pid); got < lines || got > lines+20 || peak > 400 { // A result alone may hold 128 MiB.
		t.Errorf("%d lines of %d came, and the controller held %d MiB", got, lines, peak)
	}
}

func TestAStalledReaderCannotHoldUpTerm(t *testing.T) {
	t.Parallel()
	d, _ := proc.NewDir(t).Lab("--hosts 1")
	run, _ := stalled(t, d, "drover run all -a yes")
	run.Signal(syscall.SIGTERM)
	run.Exits(99)
}

func TestARunOutlivesItsReader(t *testing.T) {
	t.Parallel()
	d, _ := proc.NewDir(t, "play.yml", head+"  tasks:\n    - command: seq 100000\n"+after).Lab("--hosts 1")
	run, reader := stalled(t, d, play+" --stream")
	_, _ = io.CopyN(io.Discard, reader, 10)
	proc.Must(t, reader.Close())
	run.Exits(0)
	d.Run(0, "test -e after")
}

// awaitStandstill returns once a process has read nothing for twenty looks on end.
func awaitStandstill(t *testing.T, pid int) {
	var last []byte
	same := 0
	if !proc.Eventually(func() bool {
		counts, err := os.ReadFile(fmt.Sprintf("/proc/%d/io", pid))
		proc.Must(t, err)
		if same++; !bytes.Equal(counts, last) {
			last, same = counts, 0
		}
		return same == 20
	}) {
		t.Fatal("the controller goes on taking output that nobody reads")
	}
}
