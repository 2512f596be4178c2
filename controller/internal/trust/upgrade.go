package trust

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/drover-project/drover/controller/internal/hosts/fleet"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/trust/steward"
	"github.com/drover-project/drover/internal/diag"
)

// Upgrade sends a new program to one host, then to the others batch at a time, and stops at the first failure.
func (r *Round) Upgrade(ctx context.Context, programs steward.Programs, batch int, confirmWithin time.Duration) error {
	var proven atomic.Bool // Until one host has taken the new program, only one is put at risk.
	upgrade := func(target remote.Target, old *steward.Agent) (string, error) {
		version, changed, err := steward.Upgrade{
			Programs: programs, ConfirmWithin: confirmWithin,
			Redial: func(ctx context.Context) (*steward.Agent, error) { return r.dial(ctx, target) },
			Prove:  func(ctx context.Context) error { return r.ping(ctx, target) },
		}.Run(ctx, old)
		if err != nil {
			return "", err
		}
		proven.Store(true)
		if !changed {
			return "already runs this build of " + version, nil
		}
		return fmt.Sprintf("upgraded from %s to %s", old.Status.Version, version), nil
	}
	missed := &Missed{}
	left := r.Targets
	for len(left) > 0 && len(missed.Failed) == 0 {
		size := 1
		if proven.Load() {
			size = min(batch, len(left))
		}
		r.visit(ctx, left[:size], missed, upgrade)
		left = left[size:]
	}
	if len(left) > 0 {
		return missed.err("the upgrade stopped with "+diag.Count(len(left), "host")+" untouched; not upgraded", "")
	}
	return missed.err("not upgraded", "")
}

// ping runs a task over a new connection.
func (r *Round) ping(ctx context.Context, target remote.Target) error {
	hosts := fleet.New(fleet.Options{Dialer: r.dialer})
	defer hosts.Close()
	target.Retries = 0
	reply, err := hosts.Run(ctx, target, &remote.Call{Module: "ping", Args: []byte("{}")})
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return errors.New("ping timed out")
	case err != nil && remote.AsError(err).Class == remote.Denied:
		return nil // The host's policy is at work, and that is no fault of the program.
	case err != nil:
		return err
	}
	var result struct{ Ping, Msg string }
	if err := json.Unmarshal(reply.Result, &result); err != nil || result.Ping != "pong" {
		return fmt.Errorf("ping failed: %s", result.Msg)
	}
	return nil
}
