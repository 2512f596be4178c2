package steward

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

const (
	chunkSize = 256 << 10
	// sendTime lets a program cross a slow link, and still ends for a frozen host.
	sendTime     = 10 * time.Minute
	pollInterval = 200 * time.Millisecond
	// rollbackGrace is how long after the trial the old agent is waited for.
	rollbackGrace = 30 * time.Second
)

// Upgrade is the replacement of one host's agent.
type Upgrade struct {
	Programs      Programs
	ConfirmWithin time.Duration
	// Redial makes a new connection to the host.
	Redial func(context.Context) (*Agent, error)
	// Prove runs a task on the host. An agent that can't do so is not confirmed.
	Prove func(context.Context) error
}

// Run returns the version that now runs, and whether it is new.
func (u Upgrade) Run(ctx context.Context, old *Agent) (version string, changed bool, err error) {
	program, ok := u.Programs[old.Status.Arch]
	if !ok {
		return "", false, failed(fmt.Errorf("the host is %s, and the programs given are for %v", old.Status.Arch, slices.Sorted(maps.Keys(u.Programs))))
	}
	running, err := old.status(ctx, true)
	if err != nil {
		return "", false, err
	}
	if !bytes.Equal(running, program.Digest) {
		if err := old.send(ctx, program, u.ConfirmWithin); err != nil {
			return "", false, err
		}
	} else if !old.Status.OnTrial {
		return old.Status.Version, false, nil
	}
	version, err = u.see(ctx, program)
	return version, err == nil, err
}

func (a *Agent) send(ctx context.Context, program Program, confirmWithin time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, sendTime)
	defer cancel()
	stream, err := a.client.Upgrade(ctx)
	if err != nil {
		return a.classify(err)
	}
	err = stream.Send(&agentv1.UpgradeRequest{Size: int64(len(program.Content)), Sha256: program.Digest, ConfirmWithinMs: confirmWithin.Milliseconds()})
	for chunk := range slices.Chunk(program.Content, chunkSize) {
		if err != nil {
			break // CloseAndRecv has the cause.
		}
		err = stream.Send(&agentv1.UpgradeRequest{Chunk: chunk})
	}
	_, err = stream.CloseAndRecv()
	return a.classify(err)
}

// see follows the trial to its end: the new agent confirmed, or the old one back.
func (u Upgrade) see(ctx context.Context, program Program) (string, error) {
	trial, cancel := context.WithTimeout(ctx, u.ConfirmWithin+rollbackGrace)
	defer cancel()
	var trouble error // Why the new agent has not been confirmed.
	for {
		version, err := u.confirm(trial, program)
		back, isBack := errors.AsType[rolledBack](err)
		switch {
		case err == nil:
			return version, nil
		case isBack && trouble != nil:
			return "", failed(fmt.Errorf("%w (%s)", back, trouble.Error()))
		case isBack:
			return "", failed(back)
		case trouble == nil && !errors.Is(err, errStillOld):
			trouble = err
		}
		select {
		case <-trial.Done():
			return "", failed(fmt.Errorf("the new agent was not confirmed, so the host goes back to the old one by itself: %w", errors.Join(trouble, ctx.Err())))
		case <-time.After(pollInterval):
		}
	}
}

var errStillOld = errors.New("the old agent still answers")

type rolledBack struct{ Status }

func (r rolledBack) Error() string {
	return fmt.Sprintf("rolled back to %s, because %s", r.Version, r.RolledBack)
}

func (u Upgrade) confirm(ctx context.Context, program Program) (string, error) {
	a, err := u.Redial(ctx)
	if err != nil {
		return "", err
	}
	defer a.Close()
	running, err := a.status(ctx, true)
	if err != nil {
		return "", err
	}
	if !bytes.Equal(running, program.Digest) {
		if a.Status.RolledBack != "" {
			return "", rolledBack{a.Status}
		}
		return "", errStillOld
	}
	ctx, cancel := context.WithTimeout(ctx, u.ConfirmWithin)
	defer cancel()
	if err := u.Prove(ctx); err != nil {
		return "", fmt.Errorf("the new agent can't run a task: %w", err)
	}
	_, err = a.client.ConfirmUpgrade(ctx, &agentv1.ConfirmUpgradeRequest{Sha256: program.Digest})
	return a.Status.Version, a.classify(err)
}
