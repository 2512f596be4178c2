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
		_, failure := t.Host.Run(trying, remote.Call{Module: "ping"}, value.NewDict(0))
		cancel()
		result := value.DictOf("elapsed", int(time.Since(start).Seconds()))
		if failure == nil {
			return result, nil
		}
		if onHost, ok := errors.AsType[*remote.Error](failure); ok && onHost.Class != remote.Transient && onHost.Class != remote.Lost {
			return nil, failure // Waiting won't mend a rejected identity.
		}
		if time.Now().Add(pause).After(deadline) {
			result.Update(value.DictOf("failed", true, "msg", fmt.Sprintf("timed out after %s waiting for the agent: %v", timeout, failure)))
			return result, nil
		}
		t.Host.Reset()
	}
	return nil, err
}
