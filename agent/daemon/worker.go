package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/drover-project/drover/agent"
	"github.com/drover-project/drover/agent/internal/dialout"
	"github.com/drover-project/drover/agent/internal/relay"
	"github.com/drover-project/drover/agent/internal/supervisor"
	"github.com/drover-project/drover/agent/internal/trust"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/sys/worker"
	"github.com/drover-project/drover/internal/version"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

// Program says which of the two is running.
type Program int

// The programs. Both hold an agent, but drover's is only for labs.
const (
	DroverAgent Program = iota
	Drover
)

// RunHiddenMode never returns if this process was started as a plugin or as a worker. Both programs call it first.
func RunHiddenMode(program Program) {
	agent.ServePluginIfAsked()
	agent.ServeGuestIfAsked()
	if len(os.Args) < 2 || os.Args[1] != worker.Mode {
		return
	}
	listener, link, err := worker.Inherit()
	if err == nil {
		var h *host
		if h, err = newHost(program, os.Args[2:], link); err != nil {
			link.Send(worker.Failed, err.Error())
			os.Exit(1)
		}
		err = h.serve(listener)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "drover-agent:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// host is the agent in a worker process.
type host struct {
	settings *settings
	log      *zap.Logger
	identity *identity.Store
	guard    *guard
	server   *agent.Server
	parent   *parent
	relay    *relay.Relay
	dialOut  dialout.Options
	inLab    bool
}

func newHost(program Program, args []string, link *worker.Link) (*host, error) {
	flags := pflag.NewFlagSet(worker.Mode, pflag.ContinueOnError)
	h := &host{settings: newSettings(flags), parent: newParent(link)}
	staging := flags.String(supervisor.StagingFlag, "", "")
	onTrial := flags.Bool(supervisor.OnTrialFlag, false, "")
	rolledBack := flags.String(supervisor.RolledBackFlag, "", "")
	inLab := flags.Bool(worker.LabFlag, false, "")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if program == Drover && !*inLab { // It would pass an upgrade's trial, and then never start again.
		return nil, errors.New("this program is drover, and a host needs drover-agent")
	}
	c, err := h.settings.load()
	if err != nil {
		return nil, err
	}
	h.log = c.logger()
	if h.identity, err = c.openIdentity(); err != nil {
		return nil, err
	}
	if h.guard, err = newGuard(c, *inLab); err != nil {
		return nil, err
	}
	h.inLab = *inLab
	h.relay = &relay.Relay{Identity: h.identity, Audit: h.guard.note}
	h.allowRelaying(c)
	if err := h.prepareDialOut(c); err != nil {
		return nil, err
	}
	service := &trust.Service{
		Identity: h.identity, Audit: h.guard.note, TrustChanged: h.cancelDistrusted,
		Staging: *staging, RolledBack: *rolledBack, Troubles: h.troubles,
	}
	service.OnTrial.Store(*onTrial)
	if *staging != "" {
		service.Supervisor = h.parent
	}
	var env []string
	if *inLab {
		env = labEnvironment()
	}
	h.server, err = agent.New(agent.Config{
		Identity: h.identity, StateDir: c.StateDir, CacheDir: filepath.Join(c.StateDir, "cache"),
		PluginDir: c.PluginDir, DefaultUser: c.DefaultUser, Lease: c.Lease,
		Env: env, OwnsProcess: true, Logger: h.log, Authorize: h.guard.authorize, Audit: h.guard.ended,
		Tunnel:   h.relay.Serve,
		Firewall: h.guardFirewall(c),
		Services: []agent.Service{{Desc: &agentv1.TrustService_ServiceDesc, Impl: service, Methods: trust.Roles(), AfterExpiry: true}},
	})
	return h, err
}

// troubles lists what keeps the host from being well, though the agent answers.
func (h *host) troubles() []string {
	found := h.guard.troubles()
	if _, err := h.server.DefaultUser(); err != nil {
		found = append(found, "tasks that name no user can't run: "+err.Error())
	}
	return found
}

// labEnvironment lets a lab's tasks find the caller's programs and folders, and know where they are.
func labEnvironment() []string {
	env := []string{"DROVER_LAB=1"}
	for _, name := range []string{"PATH", "HOME", "TMPDIR"} {
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

func (h *host) serve(port net.Listener) error {
	defer h.server.Close()
	signals := make(chan os.Signal, 1)
	// With SIGPIPE caught, a worker that drains outlives whoever read its log.
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGPIPE)
	listeners := h.listeners(port)
	if len(listeners) == 0 {
		return errors.New("the agent no longer dials out, and has no port; restart it")
	}
	failed := make(chan error, len(listeners))
	for _, listener := range listeners {
		go func() { failed <- h.server.Serve(listener) }()
	}
	h.log.Info("serving", zap.Stringer("as", h.identity.Self().ID), zap.String("version", version.String()))
	if err := h.identity.CheckSelf(); err != nil {
		h.log.Warn("no task can run until this is put right", zap.Error(err))
	}
	h.parent.link.Send(worker.Ready, "")
	for {
		select {
		case err := <-failed:
			return err
		case sig := <-signals:
			if sig == syscall.SIGHUP {
				h.reload()
			} else if sig != syscall.SIGPIPE {
				return nil
			}
		case order, ok := <-h.parent.orders:
			switch {
			case !ok:
				return nil
			case order == worker.Drain:
				h.drain(listeners, signals)
				return nil
			case order == worker.Reload:
				h.reload()
			}
		}
	}
}

// drain waits for the running tasks and the relayed connections, while a new worker may already be serving.
func (h *host) drain(listeners []net.Listener, signals <-chan os.Signal) {
	drained := make(chan struct{})
	awaitRelayed := h.relay.Drain()
	go func() {
		defer close(drained)
		_ = h.server.Drain(context.Background()) // Only its context could make it fail.
		awaitRelayed()
	}()
	for _, listener := range listeners {
		_ = listener.Close()
	}
	h.parent.link.Send(worker.Closed, "")
	poll := time.NewTicker(2 * time.Second)
	defer poll.Stop()
	for {
		select {
		case <-drained:
			return
		case sig := <-signals:
			if sig == syscall.SIGTERM || sig == syscall.SIGINT {
				return
			}
		case <-poll.C: // Revocations now go to the new worker, which writes them down.
			if h.identity.Reload() == nil {
				h.cancelDistrusted()
			}
		}
	}
}

func (h *host) reload() {
	c, err := h.settings.load()
	if err == nil {
		_, err = c.openIdentity()
	}
	if err == nil {
		err = h.identity.Reload()
	}
	if err != nil {
		h.log.Error("not reloaded; the credentials and the policy stay as they were", zap.Error(err))
		return
	}
	h.guard.policy.Store(&c.Policy)
	h.allowRelaying(c)
	h.cancelDistrusted()
	h.log.Info("reloaded the credentials and the policy")
}

func (h *host) cancelDistrusted() { h.server.CancelTasks(h.identity.Distrusts) }
