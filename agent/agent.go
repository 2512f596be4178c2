// Package agent runs tasks on a host for controllers that prove who they are.
// drover-agent, drover lab and tasks on the controller's own machine all use it.
package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/drover-project/drover/agent/internal/firewall"
	"github.com/drover-project/drover/agent/internal/jobs"
	"github.com/drover-project/drover/agent/internal/pool"
	"github.com/drover-project/drover/agent/internal/shell"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/sys/login"
	"github.com/drover-project/drover/internal/wire"
	"github.com/drover-project/drover/plugins/builtin"
	"github.com/drover-project/drover/plugins/sdk"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

// DefaultLease is how long a task runs on with no controller attached.
const DefaultLease = 90 * time.Second

// Config says how an agent runs. Identity and StateDir are required.
type Config struct {
	Identity *identity.Store
	// StateDir holds the records of background jobs.
	StateDir string
	// CacheDir is where plugins keep what only saves time. Empty leaves the place to them.
	CacheDir string
	// PluginDir holds third-party plugins.
	PluginDir string
	// DefaultUser runs the tasks that name no user. Empty means the agent's own.
	DefaultUser string
	// Env is added to the environment of tasks that run as the agent's own user.
	Env []string
	// Lease overrides DefaultLease.
	Lease time.Duration
	// OwnsProcess makes the agent adopt and reap orphans, and use cgroups.
	// Set it unless the agent shares its process with others.
	OwnsProcess bool
	// Lazy starts no plugin before the first task.
	Lazy   bool
	Logger *zap.Logger
	// Authorize, if set, is asked before each task starts. An error denies the task.
	Authorize func(peer *identity.Peer, task TaskInfo) error
	// Audit, if set, hears how each task that was allowed to start has ended.
	Audit func(task TaskInfo, outcome Outcome)
	// Tunnel, if set, takes over each connection whose caller asks for a tunnel.
	Tunnel func(conn net.Conn, caller *identity.Peer)
	// Firewall, if set, keeps tasks from shutting their controller out.
	Firewall *firewall.Guard
	// Services are served beside the agent's own.
	Services []Service
}

// TaskInfo describes a task or a session, without its arguments, which may be secret.
type TaskInfo struct {
	ID             string
	Peer           *identity.Peer
	Plugin, Module string
	User           string
	Check, Async   bool
	// Look says that the task runs before its turn, and stops before its first change.
	Look bool
	// Session is set for a shell, a copy or a forwarded port, of which Detail may say more.
	Session identity.Action
	Detail  string
}

// Outcome says how a task ended.
type Outcome struct {
	// Status is ok, changed, failed, crashed, cancelled, timed-out or abandoned, or put-off for a look that came to a change.
	// A shell has its exit status or signal.
	Status string
	Took   time.Duration
}

// ServePluginIfAsked turns this process into a plugin if an agent started it
// as one, and then never returns. A program that runs an agent calls it first.
func ServePluginIfAsked() {
	login.EnterIfAsked()
	shell.KeepIfAsked()
	if !sdk.StartedAsPlugin() {
		return
	}
	_ = os.Chdir("/") // It starts in the agent's folder, and must keep none busy.
	var modules []sdk.Module
	for _, family := range builtin.Plugins() {
		modules = append(modules, family...)
	}
	sdk.Serve(modules...)
}

// Server is one life of an agent.
type Server struct {
	config  Config
	log     *zap.Logger
	epoch   []byte
	turn    *turn
	rpc     *grpc.Server
	tasks   *table
	users   *users
	pool    *pool.Pool
	catalog *catalog
	jobs    *jobs.Store

	live      liveSessions
	sshAgents sshAgents

	steppedDown     context.Context // Ends when the agent takes no new work.
	markSteppedDown func()
	endHandshakes   func()
	stopped         chan struct{}
	closing         sync.Once
	chores          sync.WaitGroup

	mu        sync.Mutex
	listeners []net.Listener
}

// New makes an agent. Always Close it.
func New(config Config) (*Server, error) {
	config.Logger = cmp.Or(config.Logger, zap.NewNop())
	return newOnPool(config, pool.New(config.Logger, config.OwnsProcess, config.CacheDir))
}

func newOnPool(config Config, plugins *pool.Pool) (*Server, error) {
	if config.Identity == nil || config.StateDir == "" {
		return nil, errors.New("an agent needs an identity and a state folder")
	}
	turn, err := openTurn(config.StateDir)
	if err != nil {
		return nil, err
	}
	if config.Firewall != nil {
		guard := Service{Desc: &agentv1.FirewallService_ServiceDesc, Impl: config.Firewall, Roles: identity.Controllers()}
		config.Services = append([]Service{guard}, config.Services...)
	}
	stopping, endHandshakes := context.WithCancel(context.Background())
	s := newServer(config, plugins, newAccessControl(config).options(stopping)...)
	s.turn, s.endHandshakes = turn, endHandshakes
	for _, service := range config.Services {
		s.rpc.RegisterService(service.Desc, service.Impl)
	}
	if _, err := s.DefaultUser(); err != nil {
		s.log.Warn("tasks that name no user will fail", zap.Error(err))
	}
	return s, nil
}

func newServer(config Config, plugins *pool.Pool, options ...grpc.ServerOption) *Server {
	config.Lease = cmp.Or(config.Lease, DefaultLease)
	s := &Server{
		config:        config,
		log:           config.Logger,
		epoch:         make([]byte, 16),
		turn:          &turn{},
		tasks:         newTable(),
		users:         newUsers(config),
		pool:          plugins,
		jobs:          jobs.NewStore(config.StateDir),
		stopped:       make(chan struct{}),
		endHandshakes: func() {},
	}
	_, _ = rand.Read(s.epoch) // It never fails.
	s.steppedDown, s.markSteppedDown = context.WithCancel(context.Background())
	s.catalog = &catalog{dir: config.PluginDir, pool: s.pool}
	s.rpc = grpc.NewServer(append(options,
		wire.ServerCodec(),
		grpc.MaxRecvMsgSize(wire.MaxRequest),
		grpc.MaxHeaderListSize(64<<10),
		grpc.ConnectionTimeout(30*time.Second),
		grpc.StaticStreamWindowSize(wire.Window),
		grpc.StaticConnWindowSize(wire.Window),
		grpc.ReadBufferSize(0), // TLS has its own.
		grpc.WriteBufferSize(wire.ChunkSize/2),
		grpc.NumStreamWorkers(2),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: wire.PingEvery + 5*time.Second, Timeout: wire.PingTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	)...)
	agentv1.RegisterAgentServiceServer(s.rpc, &service{Server: s})
	agentv1.RegisterSessionServiceServer(s.rpc, &sessionService{Server: s})
	s.chores.Go(s.keepHouse)
	return s
}

// Serve answers controllers, from when any earlier agent on the same state
// folder has begun to drain, until Drain or Close is called. It then returns nil.
func (s *Server) Serve(listener net.Listener) error {
	s.mu.Lock()
	s.listeners = append(s.listeners, listener)
	s.mu.Unlock()
	if s.tasks.isDraining() {
		return listener.Close()
	}
	s.warm()
	s.turn.await()
	if err := s.rpc.Serve(listener); !s.tasks.isDraining() {
		return err
	}
	return nil
}

// warm has a plugin ready, so that a first task need not wait for one.
func (s *Server) warm() {
	if user, err := s.users.resolve(""); err == nil && !s.config.Lazy {
		s.pool.Warm(pool.Key{As: s.users.process(s.users.open(user))})
	}
}

// DefaultUser names who runs the tasks that name nobody. The error says why they can't run.
func (s *Server) DefaultUser() (string, error) {
	user, err := s.users.resolve("")
	if err == nil {
		err = s.users.checkExpiry(user, true)
	}
	return s.users.defaultName(), err
}

// CancelTasks ends the running tasks and the sessions of the callers that match.
func (s *Server) CancelTasks(match func(peer *identity.Peer) bool) {
	s.live.end(match, errRevoked)
	for _, t := range s.tasks.all() {
		if match(t.peer) {
			t.stop(modulev1.Ending_ENDING_CANCELLED)
		}
	}
}

// Drain gives up the listeners at once, so that a new agent can take
// over, and refuses new tasks. It returns when the running tasks
// and the sessions have ended and their results are sent, or else with ctx's error. Call Close next.
func (s *Server) Drain(ctx context.Context) error {
	idle := s.stepDown()
	select {
	case <-idle:
	case <-ctx.Done():
		return ctx.Err()
	}
	s.config.Firewall.Await(ctx) // Only this life has the earlier rules.
	s.endHandshakes()
	defer context.AfterFunc(ctx, s.rpc.Stop)()
	s.rpc.GracefulStop()
	return ctx.Err()
}

func (s *Server) stepDown() (idle <-chan struct{}) {
	idle = s.tasks.drain()
	s.markSteppedDown()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, listener := range s.listeners {
		_ = listener.Close()
	}
	s.listeners = nil
	s.turn.giveUp()
	return idle
}

// Close ends the running tasks, the plugins and the connections.
func (s *Server) Close() {
	s.closing.Do(func() {
		idle := s.stepDown()
		running := false
		for _, t := range s.tasks.all() {
			running = t.stop(modulev1.Ending_ENDING_ABANDONED) || running
		}
		s.live.close()
		<-idle
		s.endHandshakes()
		if running { // Their controllers should hear why.
			timer := time.AfterFunc(time.Second, s.rpc.Stop)
			s.rpc.GracefulStop()
			timer.Stop()
		}
		s.rpc.Stop()
		close(s.stopped)
		s.chores.Wait()
		s.pool.Close()
		s.users.expire(0, nil)
		s.reap()
	})
}
