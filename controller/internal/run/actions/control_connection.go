package actions

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/value"
)

func waitForConnection(ctx context.Context, t *Task) (*value.Dict, error) {
	if t.Check {
		return value.DictOf("skipped", true), nil
	}
	var problem error
	seconds := func(name string, fallback int) time.Duration {
		n, err := t.number(name, fallback)
		problem = errors.Join(problem, err)
		return time.Duration(n) * time.Second
	}
	delay, pause, attempt, timeout := seconds("delay", 0), seconds("sleep", 1), seconds("connect_timeout", 5), seconds("timeout", 600)
	if problem != nil {
		return nil, problem
	}
	start := time.Now()
	err := t.Host.Sleep(ctx, delay)
	for deadline := time.Now().Add(timeout); err == nil; err = t.Host.Sleep(ctx, pause) {
		trying, cancel := context.WithTimeout(ctx, attempt)
		failure := tryLogin(trying, t.Host)
		cancel()
		result := value.DictOf("elapsed", int(time.Since(start).Seconds()))
		if failure == nil {
			return result, nil
		}
		if onHost, ok := errors.AsType[*remote.Error](failure); ok && onHost.Class != remote.Transient && onHost.Class != remote.Lost {
			return nil, failure // Waiting won't mend a rejected identity.
		}
		if time.Now().Add(pause).After(deadline) {
			result.Update(value.DictOf("failed", true, "msg", fmt.Sprintf("timed out after %s waiting for the host: %v", timeout, failure)))
			return result, nil
		}
		t.Host.Reset()
	}
	return nil, err
}

// tryLogin fails until the host runs tasks as the task's user, and has booted far enough to allow logins.
func tryLogin(ctx context.Context, host Host) error {
	result, err := host.Run(ctx, remote.Call{Module: "ping"}, value.NewDict(0))
	if err != nil {
		return err
	}
	if value.Truth(result.Value("failed")) { // A directory's users come late.
		return errors.New(value.Str(result.Value("msg")))
	}
	result, err = host.Run(ctx, remote.Call{Module: "shell"}, value.DictOf("cmd", loginsAllowed))
	if onHost, ok := errors.AsType[*remote.Error](err); ok && onHost.Class == remote.Denied {
		return nil // The host's policy allows this caller no commands.
	}
	if err == nil && value.Truth(result.Value("failed")) {
		return errors.New("the host does not allow logins yet")
	}
	return err
}

// loginsAllowed is a command that fails while a host is still booting. systemd keeps /run/nologin until
// remote mounts and directory users are there. In a container it may stay for good, with nothing to wait for.
const loginsAllowed = `[ ! -e /run/nologin ] || case $(systemctl is-system-running 2>/dev/null) in
  initializing | starting | stopping) echo 'the host does not allow logins yet' >&2; exit 1 ;;
esac`
