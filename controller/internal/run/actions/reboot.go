package actions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/internal/py/shlex"
	"github.com/drover-project/drover/plugins/spec"
)

// bootMark adds the start of PID 1 to the boot id, which a container keeps when it reboots.
const bootMark = `cat /proc/sys/kernel/random/boot_id; sed 's/.*) //' /proc/1/stat 2>/dev/null | cut -d ' ' -f 20`

// rebooting is one host's reboot.
type rebooting struct {
	spec.Reboot
	host Host
	// ordered says that the host is on its way down, or up again.
	ordered bool
}

func reboot(ctx context.Context, t *Task) (*value.Dict, error) {
	args, err := decodeArgs[spec.Reboot](t)
	if err != nil {
		return nil, err
	}
	r := rebooting{Reboot: args, host: t.Host}
	if t.Host.Local() {
		return rebootResult(false, 0, errors.New("Running reboot with local connection would reboot the control node.")), nil //nolint:staticcheck // Ansible's words.
	}
	if t.Check {
		return rebootResult(true, 0, nil), nil
	}
	r.BootTimeCommand = cmp.Or(r.BootTimeCommand, bootMark)
	command, err := r.findCommand(ctx)
	if err != nil {
		return nil, err
	}
	before, err := r.shell(ctx, r.BootTimeCommand)
	if err != nil {
		return nil, fmt.Errorf("boot_time_command: %w", err)
	}
	start := time.Now()
	r.ordered = true
	if err := r.order(ctx, command); err != nil {
		return rebootResult(false, time.Since(start), nil), fmt.Errorf("the reboot command: %w", err)
	}
	if err = r.host.Sleep(ctx, seconds(r.PostRebootDelay)); err == nil {
		err = r.await(ctx, "last boot time check", r.BootTimeCommand, func(now string) error {
			if now == before || now == "" {
				return errors.New("the host has not booted again")
			}
			return nil
		})
	}
	anyOutput := func(string) error { return nil }
	if err == nil {
		err = r.await(ctx, "logins to be allowed", loginsAllowed, anyOutput)
	}
	if err == nil {
		r.host.Reset() // A login from early in the boot may lack the user's groups.
		err = r.await(ctx, "post-reboot test command", r.TestCommand, anyOutput)
	}
	if late, ok := errors.AsType[*rebootTimeout](err); ok {
		return rebootResult(true, time.Since(start), late), nil
	}
	return rebootResult(true, time.Since(start), nil), err
}

func seconds(n int) time.Duration { return time.Duration(max(n, 0)) * time.Second }

func rebootResult(rebooted bool, elapsed time.Duration, failure error) *value.Dict {
	result := value.DictOf("changed", rebooted && failure == nil, "elapsed", int(elapsed.Seconds()), "rebooted", rebooted)
	if failure != nil {
		result.Update(value.DictOf("failed", true, "msg", failure.Error()))
	}
	return result
}

// shell gives a command's output. A command that ran and failed is an *exitFailure.
func (r rebooting) shell(ctx context.Context, command string) (string, error) {
	result, err := r.host.Run(ctx, remote.Call{Module: "shell", BeforeReboot: !r.ordered}, value.DictOf("cmd", command))
	if err != nil {
		return "", err
	}
	text := func(key string) string {
		s, _ := result.Value(key).(string)
		return strings.TrimSpace(s)
	}
	if failed, _ := result.Value("failed").(bool); failed {
		code, _ := result.Value("rc").(int)
		return "", &exitFailure{code, cmp.Or(text("stderr"), text("stdout"), text("msg"))}
	}
	return text("stdout"), nil
}

type exitFailure struct {
	code int // Zero if the task was ended.
	said string
}

func (e *exitFailure) Error() string {
	if e.code == 0 {
		return e.said
	}
	return fmt.Sprintf("%s (exit code %d)", e.said, e.code)
}

// findCommand gives the command line, with its program's full path.
func (r rebooting) findCommand(ctx context.Context) (string, error) {
	program, rest, _ := strings.Cut(strings.TrimSpace(r.RebootCommand), " ")
	script := ""
	if program == "" {
		program, rest = "shutdown", fmt.Sprintf("-r %d %s", max(r.PreRebootDelay, 0)/60, shlex.Quote(r.Msg))
		script = `[ -z "$DROVER_LAB" ] || { echo "a lab's hosts are this machine, so it is not rebooted"; exit 1; }` + "\n"
	} else if strings.HasPrefix(program, "/") {
		return r.RebootCommand, nil
	}
	script += fmt.Sprintf(`for dir in %s; do [ -x "$dir"/%s ] && echo "$dir" && exit; done; true`, shlex.Join(r.SearchPaths), shlex.Quote(program))
	dir, err := r.shell(ctx, script)
	if failure, ok := errors.AsType[*exitFailure](err); ok {
		return "", errors.New(failure.said)
	} else if err != nil {
		return "", err
	}
	if dir == "" {
		return "", fmt.Errorf("unable to find command %q in search paths: %s; set search_paths or reboot_command", program, strings.Join(r.SearchPaths, ", "))
	}
	return shlex.Quote(dir+"/"+program) + " " + rest, nil
}

// order runs the command once. The reboot may cut it short, and that is no failure.
func (r rebooting) order(ctx context.Context, command string) error {
	trying, cancel := context.WithTimeout(ctx, seconds(max(r.RebootTimeout, 1)))
	defer cancel()
	_, err := r.shell(trying, command)
	if failure, ok := errors.AsType[*exitFailure](err); ok && (failure.code <= 0 || failure.code > 128) {
		return nil // By a signal.
	}
	if onHost, ok := errors.AsType[*remote.Error](err); ok && onHost.Class == remote.Lost || trying.Err() != nil {
		return ctx.Err()
	}
	return err
}

type rebootTimeout struct {
	what    string
	seconds int
	last    error
}

func (e *rebootTimeout) Error() string {
	return fmt.Sprintf("Timed out waiting for %s (timeout=%d): %v", e.what, e.seconds, e.last)
}

const (
	rebootAttemptTime = 10 * time.Second
	rebootPollTime    = 500 * time.Millisecond
)

// await repeats command until it succeeds with output that is accepted.
func (r rebooting) await(ctx context.Context, what, command string, accept func(output string) error) error {
	deadline := time.Now().Add(seconds(r.RebootTimeout))
	for {
		err := r.attempt(ctx, deadline, command, accept)
		if onHost, ok := errors.AsType[*remote.Error](err); err == nil || ok && (onHost.Class == remote.Identity || onHost.Class == remote.Denied) {
			return err // Waiting won't mend a refusal.
		}
		if time.Until(deadline) < rebootPollTime {
			return &rebootTimeout{what, r.RebootTimeout, err}
		}
		r.host.Reset()
		if err := r.host.Sleep(ctx, rebootPollTime); err != nil {
			return err
		}
	}
}

// attempt bounds reaching the host apart from the command, which may rightly be slow.
func (r rebooting) attempt(ctx context.Context, deadline time.Time, command string, accept func(output string) error) error {
	ctx, cancel := context.WithTimeout(ctx, max(time.Until(deadline), time.Second))
	defer cancel()
	reaching, stop := context.WithTimeout(ctx, cmp.Or(seconds(r.ConnectTimeout), rebootAttemptTime))
	defer stop()
	probe := command
	if command != bootMark && command != loginsAllowed {
		probe = "true"
	}
	output, err := r.shell(reaching, probe)
	if err == nil && probe != command {
		output, err = r.shell(ctx, command)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("the host does not answer")
	} else if err != nil {
		return err
	}
	return accept(output)
}
