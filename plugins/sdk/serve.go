package sdk

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/drover-project/drover/internal/sys/proctree"
	"github.com/drover-project/drover/internal/wire"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

// StartedAsPlugin reports whether an agent started this process as a plugin.
func StartedAsPlugin() bool { return os.Getenv(wire.PluginCookieKey) == wire.PluginCookie }

// Serve runs modules for the agent that started this process. It never returns.
func Serve(modules ...Module) {
	s := newService(modules)
	if StartedAsPlugin() {
		s.tuner = newTuner()
		s.family.adopts = proctree.AdoptOrphans() == nil
		// Children inherit an ignored signal, but not a handled one.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU)
		proctree.HeedReservedSignals()
		hideDescriptors()
		_ = syscall.SetNonblock(wire.PluginLifeline, true) // So that waiting on it costs no thread.
		go s.exitAfter(os.NewFile(wire.PluginLifeline, "lifeline"))
	}
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig: plugin.HandshakeConfig{
			ProtocolVersion: wire.PluginProtocol, MagicCookieKey: wire.PluginCookieKey, MagicCookieValue: wire.PluginCookie,
		},
		Plugins: plugin.PluginSet{wire.PluginCookie: &served{service: s}},
		Logger:  hclog.NewNullLogger(),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			return grpc.NewServer(append(options,
				wire.ServerCodec(),
				grpc.MaxRecvMsgSize(2*wire.MaxRequest),
				grpc.StaticStreamWindowSize(wire.PluginWindow),
				grpc.StaticConnWindowSize(wire.PluginWindow),
				grpc.ReadBufferSize(wire.ChunkSize),
				grpc.WriteBufferSize(wire.ChunkSize),
				grpc.NumStreamWorkers(4), // go-plugin's own streams hold two; the rest keep their grown stacks.
				grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
			)...)
		},
	})
	os.Exit(0)
}

// hideDescriptors keeps from children the lifeline, and whatever the agent's own parent left open.
func hideDescriptors() {
	syscall.CloseOnExec(wire.PluginLifeline)
	open, _ := os.ReadDir("/dev/fd")
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
}

// removeSocket clears what an agent that died while this plugin was starting could not.
func removeSocket() {
	dir := os.Getenv(plugin.EnvUnixSocketDir)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type() == os.ModeSocket {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
	_ = os.Remove(dir)
}

// exitAfter ends this process, and any task in it, once the agent is gone.
func (s *service) exitAfter(lifeline io.Reader) {
	_, _ = io.Copy(io.Discard, lifeline)
	removeSocket()
	if s.stop() {
		for s.family.mustFinish() {
			time.Sleep(lookEvery)
		}
		proctree.End(func() []int { return proctree.Members(os.Getpid()) })
		time.Sleep(lookEvery) // The module may have a temporary file to remove.
		s.family.reap()
	}
	os.Exit(0)
}

type served struct {
	plugin.NetRPCUnsupportedPlugin
	service *service
}

func (p *served) GRPCServer(_ *plugin.GRPCBroker, server *grpc.Server) error {
	modulev1.RegisterModuleServiceServer(server, p.service)
	return nil
}

func (*served) GRPCClient(context.Context, *plugin.GRPCBroker, *grpc.ClientConn) (any, error) {
	return nil, errors.ErrUnsupported
}
