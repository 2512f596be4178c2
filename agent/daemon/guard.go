package daemon

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/drover-project/drover/agent"
	"github.com/drover-project/drover/agent/internal/audit"
	"github.com/drover-project/drover/agent/internal/policy"
	"github.com/drover-project/drover/internal/identity"
)

// guard holds each task to the host's policy, and writes the audit log.
type guard struct {
	policy atomic.Pointer[policy.Policy]
	audit  *audit.Log
}

func newGuard(c *config, inLab bool) (*guard, error) {
	// The fallback goes to the journal past the logger, which would drop some of a burst.
	g := &guard{audit: &audit.Log{Path: c.AuditLog, MaxSize: audit.DefaultMaxSize, Fallback: os.Stderr}}
	if !inLab {
		g.audit.Room = audit.DefaultRoom
	}
	g.policy.Store(&c.Policy)
	// On a full disk the agent must still start, or nobody could make room.
	if err := g.audit.Probe(); err != nil && !isDiskFault(err) {
		return nil, fmt.Errorf("the audit log can't be opened: %w; make its folder, or set audit_log", err)
	}
	return g, nil
}

func taskRecord(event string, task agent.TaskInfo) audit.Record {
	return audit.Record{
		Event: event, Task: task.ID, Plugin: task.Plugin, Module: task.Module, User: task.User, Check: task.Check,
		Action: task.Session, Detail: task.Detail, Look: task.Look,
	}
}

func (g *guard) check(caller identity.ID, task agent.TaskInfo) error {
	if err := task.CheckLimits(); err != nil {
		return err
	}
	if task.Session != "" {
		return g.policy.Load().CheckSession(caller, task.User, task.Session)
	}
	return g.policy.Load().Check(caller, task.User, task.Plugin)
}

func (g *guard) authorize(caller *identity.Peer, task agent.TaskInfo) error {
	if err := g.check(caller.ID, task); err != nil {
		record := taskRecord("denied", task)
		record.Detail = err.Error()
		g.note(caller, record)
		return err
	}
	// What can be recorded nowhere does not start, unless it may be what mends the disk.
	if err := g.audit.Write(caller, taskRecord("start", task)); err != nil && !isDiskFault(err) && caller.Role != identity.RoleAdmin {
		return fmt.Errorf("%w; until that is mended, only an admin can run tasks here", err)
	}
	return nil
}

func (g *guard) ended(task agent.TaskInfo, outcome agent.Outcome) {
	record := taskRecord("end", task)
	record.Result = outcome.Status
	g.note(task.Peer, record)
}

// note has nobody to tell of a failure but the next caller of Status.
func (g *guard) note(caller *identity.Peer, record audit.Record) { _ = g.audit.Write(caller, record) }

func isDiskFault(err error) bool {
	return slices.ContainsFunc([]error{syscall.ENOSPC, syscall.EDQUOT, syscall.EROFS}, func(fault error) bool { return errors.Is(err, fault) })
}

// troubles lists what is wrong with the log and its disk.
func (g *guard) troubles() (found []string) {
	var disk syscall.Statfs_t
	if dir := filepath.Dir(g.audit.Path); syscall.Statfs(dir, &disk) == nil && disk.Blocks > 0 && disk.Bavail == 0 {
		found = append(found, "the disk of "+dir+" is full; tasks still run, so one can free space")
	}
	if err := g.audit.Trouble(); err != nil {
		found = append(found, err.Error()+"; its records go to the agent's journal")
	}
	return found
}
