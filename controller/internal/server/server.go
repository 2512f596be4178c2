// Package server is `drover serve`: it wires the store, the access rules, the
// job runner and the API together, and starts and stops them.
package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"

	"github.com/drover-project/drover/controller/internal/job"
	"github.com/drover-project/drover/controller/internal/job/overlay"
	"github.com/drover-project/drover/controller/internal/server/access"
	"github.com/drover-project/drover/controller/internal/server/api"
	"github.com/drover-project/drover/controller/internal/server/notify"
	"github.com/drover-project/drover/controller/internal/server/projects"
	"github.com/drover-project/drover/controller/internal/server/registry"
	"github.com/drover-project/drover/controller/internal/server/runner"
	"github.com/drover-project/drover/controller/internal/server/tunnels"
	"github.com/drover-project/drover/controller/internal/trust/ca"
)

// drainTime is how long watchers have to read the ends of their jobs when the server stops.
const drainTime = 2 * time.Second

// Options is all that a server is made from.
type Options struct {
	Config
	// Home is the absolute path of DROVER_HOME.
	Home string
	// CA has its keys open.
	CA *ca.Authority
	// Secrets are more paths, outside the home, that no job may read.
	Secrets     []string
	DatabaseURL string
	Lab         bool
	Log         *zap.Logger
}

// Server is a running server.
type Server struct {
	Policy  *access.Policy
	Service *api.Service

	options  Options
	db       database
	runner   *runner.Runner
	metrics  *metrics
	listener net.Listener
	grpc     *grpc.Server
	tunnels  *tunnels.Hub
	health   *health.Server
	link     notify.Link
	// servers answer on the open ports, each until it is stopped.
	servers []func()
	// besideRunning says that the ports may be taken by the server whose settings are being checked.
	besideRunning bool

	stopQueue, stopJobs, stopChores context.CancelFunc
	jobs, chores                    sync.WaitGroup
}

// Start returns once the server takes calls. After an error, nothing is left running.
func Start(ctx context.Context, options Options) (*Server, error) {
	landlock, err := checkMachine(options)
	if err != nil {
		return nil, err
	}
	db, err := openDatabase(ctx, options)
	if err != nil {
		return nil, err
	}
	s := assemble(options, db)
	s.runner.Landlock = landlock
	chores, stop := context.WithCancel(context.Background())
	s.stopChores = stop
	if err := cmp.Or(markServing(chores, options.Home), s.listen(chores)); err != nil {
		stop()
		return nil, errors.Join(err, db.Close())
	}
	if listening, ok := s.listener.Addr().(*net.TCPAddr); ok && db.Shared() {
		db.KeepFetchedIn(StateDir(options.Home), peers{Hub: s.tunnels, listening: listening})
	}
	// With the database to itself, the server knows that no job of its last life is still held.
	if err := s.runner.Reap(ctx, !s.db.Shared()); err != nil {
		s.options.Log.Warn("lost jobs were not all recorded", zap.Error(err))
	}
	if err := job.CheckNetworkGuard(); err != nil {
		s.options.Log.Warn("jobs will be refused", zap.Error(err))
	}
	for _, serve := range s.servers {
		s.chores.Go(serve)
	}
	s.startChores(chores)
	s.startQueue()
	return s, nil
}

func assemble(options Options, db database) *Server {
	hosts := &registry.Registry{Store: db.Store, CA: options.CA, HomeDir: options.Home, Life: time.Duration(options.HostCertificateLife), Log: options.Log, Share: db.share}
	s := &Server{
		Policy: access.NewPolicy(options.Rules), Service: &api.Service{Store: db.Store, Registry: hosts},
		options: options, db: db, health: health.NewServer(), metrics: newMetrics(hosts),
	}
	s.Policy.Lab = options.Lab
	machine, _ := os.Hostname()
	s.runner = &runner.Runner{Store: db.Store, Registry: hosts, Policy: s.Policy, Log: options.Log, Options: runner.Options{
		Name: machine + "/" + rand.Text()[:8], Lease: time.Duration(options.Lease), Lab: options.Lab,
		WorkDir: options.WorkDir, FirstUID: options.FirstJobUID, UIDs: jobUIDs,
		Readable: options.JobReadPaths, Hidden: append([]string{options.Home}, options.Secrets...),
		Limits:  runner.Limits{Memory: uint64(options.JobMemory), Processes: options.JobProcesses, Disk: uint64(options.JobDisk)},
		Trees:   &overlay.Cache{Limit: uint64(options.JobCache)},
		Started: s.metrics.jobStarted, Ended: s.metrics.jobEnded,
	}}
	s.Service.Policy = s.Policy
	s.Service.Projects = &projects.Projects{Store: db.Store, Log: options.Log, Fetch: s.runner.Fetch, Lease: time.Duration(options.Lease)}
	s.Reload(options.Config)
	return s
}

// listen opens the ports until ctx ends, and makes their servers. It does not use the database.
func (s *Server) listen(ctx context.Context) (err error) {
	if s.grpc, err = s.newAPI(); err != nil {
		return err
	}
	if s.listener, err = s.openPort(ctx, "listen", s.options.Listen); err != nil {
		return err
	}
	s.servers = append(s.servers, func() { _ = s.grpc.Serve(api.WaryListener{Listener: s.listener}) })
	if err := s.serveMetrics(ctx); err != nil {
		return err
	}
	return s.serveWeb(ctx)
}

func (s *Server) openPort(ctx context.Context, setting, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if s.besideRunning && errors.Is(err, syscall.EADDRINUSE) {
		host, _, _ := net.SplitHostPort(address)
		listener, err = new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, "0"))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; give it a free HOST:PORT of this machine", setting, err)
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	return listener, nil
}

// Address is where the API listens.
func (s *Server) Address() string { return s.listener.Addr().String() }

// Stop starts no more jobs, gives those that run the shutdown grace or until ctx ends,
// and then cancels them. Queued jobs stay queued, and those that only wait for hosts are queued again.
func (s *Server) Stop(ctx context.Context) error {
	s.health.Shutdown()
	s.stopQueue()
	s.runner.Drain()
	ctx, cancel := context.WithTimeout(ctx, time.Duration(s.options.ShutdownGrace))
	defer cancel()
	context.AfterFunc(ctx, s.stopJobs)
	s.jobs.Wait()

	late := time.AfterFunc(drainTime, s.grpc.Stop)
	defer late.Stop()
	s.grpc.GracefulStop()
	s.stopChores()
	s.tunnels.Close()
	s.chores.Wait()
	return s.db.Close()
}
