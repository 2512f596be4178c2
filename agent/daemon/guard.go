package daemon

import (
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"

	"go.uber.org/zap"

	"github.com/drover-project/drover/agent"
	"github.com/drover-project/drover/agent/internal/audit"
	"github.com/drover-project/drover/agent/internal/policy"
	"github.com/drover-project/drover/internal/identity"
)

// guard holds each task to the host's policy, and writes the audit log.
type guard struct {
	policy atomic.Pointer[policy.Policy]
	audit  *audit.Log
	log    *zap.Logger
}

func newGuard(c *config, log *zap.Logger) (*guard, error) {
	g := &guard{audit: &audit.Log{Path: c.AuditLog, MaxSize: audit.DefaultMaxSize}, log: log}
	g.policy.Store(&c.Policy)
	// On a full disk the agent must still start, or nobody could make room.
	if err := g.audit.Probe(); err != nil && !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EROFS) {
		return nil, fmt.Errorf("the audit log can't be opened: %w; make its folder, or set audit_log", err)
	}
	return g, nil
}

func taskRecord(event string, task agent.TaskInfo) audit.Record {
	return audit.Record{Event: event, Task: task.ID, Plugin: task.Plugin, Module: task.Module, User: task.User, Check: task.Check}
}

func (g *guard) authorize(caller *identity.Peer, task agent.TaskInfo) error {
	if err := g.policy.Load().Check(caller.ID, task.User, task.Plugin); err != nil {
		record := taskRecord("denied", task)
		record.Detail = err.Error()
		g.note(caller, record)
		return err
	}
	// What can't be recorded does not start, but an admin must be able to mend a full disk.
	if err := g.write(caller, taskRecord("start", task)); err != nil && caller.Role != identity.RoleAdmin {
		return fmt.Errorf("%w; until that is mended, only an admin can run tasks here", err)
	}
	return nil
}

func (g *guard) ended(task agent.TaskInfo, outcome agent.Outcome) {
	record := taskRecord("end", task)
	record.Result = outcome.Status
	g.note(task.Peer, record)
}

func (g *guard) note(caller *identity.Peer, record audit.Record) { _ = g.write(caller, record) }

// write falls back on the agent's own log.
func (g *guard) write(caller *identity.Peer, record audit.Record) error {
	err := g.audit.Write(caller, record)
	if err != nil {
		g.log.Error("not in the audit log", zap.Stringer("caller", caller.ID), zap.Any("record", record), zap.Error(err))
	}
	return err
}
