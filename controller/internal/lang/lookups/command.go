package lookups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/project/withheld"
	"github.com/drover-project/drover/internal/sys/proctree"
)

// outputGrace is how long a command's background children may keep its output open.
const outputGrace = 2 * time.Second

func (s *Set) pipe(c *jinja.Call) ([]Value, error) {
	optionsOf(c)
	return eachTerm(c.Args, func(command string) ([]Value, error) {
		output, err := s.run(c, command)
		return []Value{strings.TrimRightFunc(output, jinja.IsSpace)}, err
	})
}

func (s *Set) lines(c *jinja.Call) ([]Value, error) {
	optionsOf(c)
	return eachTerm(c.Args, func(command string) ([]Value, error) {
		output, err := s.run(c, command)
		return splitLines(output), err
	})
}

// splitLines ends a line at \n, \r or both.
func splitLines(text string) (lines []Value) {
	for line := range strings.Lines(strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")) {
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	return lines
}

// run runs a shell command in a session of its own, which ends with it.
func (s *Set) run(c *jinja.Call, command string) (string, error) {
	if err := withheld.Script(playbookDir(c.Renderer), command); err != nil {
		return "", err
	}
	ctx, stop := context.WithCancelCause(c.Renderer.Context())
	defer stop(nil)
	done, err := s.takeTurn(ctx)
	if err != nil {
		return "", err
	}
	defer done()

	stdout, stderr := &boundedText{stop: stop}, &boundedText{stop: stop}
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", command)
	cmd.Dir, cmd.Stdout, cmd.Stderr = playbookDir(c.Renderer), stdout, stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.WaitDelay = outputGrace
	cmd.Cancel = func() error {
		// Children that left the group are found through their parents, so they go first.
		for _, pid := range proctree.Members(cmd.Process.Pid) {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
	}
	if err := cmd.Start(); err != nil {
		return "", err
	}
	err = cmd.Wait()
	_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) // It fails when nothing is left, as is usual.

	complaint := strings.TrimSpace(stderr.text.String())
	switch {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return "", withheld.Explain(fmt.Errorf("the command %.200q ended with %w: %.2000s", command, err, cmp.Or(complaint, "it gave no reason")))
	case complaint != "":
		c.Warn("the command of the lookup '%s' wrote: %.2000s", c.Name, complaint)
	}
	return stdout.text.String(), nil
}

var errTooMuchOutput = fmt.Errorf("the output is larger than the limit of %d MiB", maxOutput>>20)

// boundedText gathers output, and stops its source once that passes maxOutput.
type boundedText struct {
	text strings.Builder
	stop context.CancelCauseFunc
}

func (b *boundedText) Write(p []byte) (int, error) {
	if b.text.Len()+len(p) > maxOutput {
		b.stop(errTooMuchOutput)
		return 0, errTooMuchOutput
	}
	b.text.Grow(len(p)) // Grow doubles, so a large output is copied less often.
	return b.text.Write(p)
}
