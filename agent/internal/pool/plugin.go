package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"github.com/drover-project/drover/internal/sys/login"
	"github.com/drover-project/drover/internal/sys/proctree"
	"github.com/drover-project/drover/internal/wire"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

const (
	startTimeout = 30 * time.Second
	maxTrace     = 32 << 10
	builtinName  = "drover-plugin"
)

// processClient is the part of go-plugin's client that outlasts the handshake.
type processClient interface {
	Exited() bool
	Kill()
}

// Plugin is one plugin process.
type Plugin struct {
	modulev1.ModuleServiceClient
	// Used says that the plugin has been idle, and so may have died unnoticed.
	Used bool

	pool      *Pool
	key       Key
	cmd       *exec.Cmd
	client    processClient
	lifeline  *os.File
	cgroup    *cgroup
	stderr    stderrHead
	idleSince time.Time
	closing   sync.Once
}

func (p *Pool) startProcess(key Key) (*Plugin, error) {
	socketDir, err := privateDir(key)
	if err != nil {
		return nil, fmt.Errorf("make a folder for the plugin's socket: %w", err)
	}
	// Once the agent has connected, nobody else can.
	defer os.RemoveAll(socketDir)
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()

	started := &Plugin{pool: p, key: key, lifeline: ours, cmd: command(key, socketDir, theirs)}
	if p.userCaches != "" {
		started.cmd.Env = append(started.cmd.Env, fmt.Sprintf("%s=%s-%d", wire.PluginCacheKey, p.userCaches, key.As.UID))
	} else if !key.isOtherUser() {
		started.cmd.Env = append(started.cmd.Env, wire.PluginCacheKey+"="+p.cacheDir)
	}
	started.cgroup = newCgroup(p.cgroups(), started.cmd.SysProcAttr)
	if err := started.connect(); err != nil {
		started.close()
		if said := started.stderr.String(); said != "" {
			err = errors.New(firstLine(said))
		}
		return nil, fmt.Errorf("start the plugin %s: %w", cmp.Or(key.Path, builtinName), err)
	}
	return started, nil
}

func command(key Key, socketDir string, lifeline *os.File) *exec.Cmd {
	cmd := &exec.Cmd{Path: key.Path, Args: []string{key.Path}, Dir: "/", ExtraFiles: []*os.File{lifeline}}
	if key.Path == "" {
		cmd.Path = login.OwnBinary()
		cmd.Args = []string{builtinName}
		cmd.Dir = "" // The path may be relative, so the plugin goes to / by itself.
	}
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), plugin.EnvUnixSocketDir + "=" + socketDir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	as, ulimit := key.As.DeferAddressSpace()
	if ulimit != "" {
		cmd.Env = append(cmd.Env, wire.PluginUlimitKey+"="+ulimit)
	}
	as.Prepare(cmd)
	return cmd
}

func (p *Plugin) connect() error {
	var socket string
	var dialled sync.Once
	dial := func(ctx context.Context, _ string) (conn net.Conn, err error) {
		err = errors.New("the plugin has gone")
		dialled.Do(func() { conn, err = dialProcess(ctx, socket, p.cmd.Process.Pid) })
		return conn, err
	}
	client := plugin.NewClient(&plugin.ClientConfig{
		HandshakeConfig: plugin.HandshakeConfig{
			ProtocolVersion: wire.PluginProtocol, MagicCookieKey: wire.PluginCookieKey, MagicCookieValue: wire.PluginCookie,
		},
		Plugins:          plugin.PluginSet{},
		Cmd:              p.cmd,
		SkipHostEnv:      true,
		AllowedProtocols: []plugin.Protocol{plugin.ProtocolGRPC},
		StartTimeout:     startTimeout,
		Stderr:           &p.stderr,
		Logger:           hclog.NewNullLogger(),
		GRPCDialOptions: []grpc.DialOption{
			grpc.WithContextDialer(dial),
			grpc.WithDefaultCallOptions(wire.ClientCodec(), grpc.MaxCallRecvMsgSize(wire.MaxResponse)),
			grpc.WithDisableRetry(),
			grpc.WithIdleTimeout(0),
			grpc.WithStaticStreamWindowSize(wire.PluginWindow),
			grpc.WithStaticConnWindowSize(wire.PluginWindow),
			grpc.WithReadBufferSize(wire.ChunkSize),
			grpc.WithWriteBufferSize(wire.ChunkSize),
			grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: wire.PingTimeout}),
		},
	})
	p.client = client
	var address net.Addr
	var err error
	proctree.StartRelaxed(func() { address, err = client.Start() })
	if p.cmd.Process != nil {
		p.pool.mu.Lock()
		p.pool.pids[p.cmd.Process.Pid] = true
		p.pool.mu.Unlock()
	}
	if err != nil {
		return errors.New(firstLine(err.Error()))
	}
	socket = address.String()
	// go-plugin's first call has no deadline.
	defer time.AfterFunc(startTimeout, p.Kill).Stop()
	connected, err := client.Client()
	if err != nil {
		return err
	}
	p.ModuleServiceClient = modulev1.NewModuleServiceClient(connected.(*plugin.GRPCClient).Conn)
	return nil
}

// EndTree ends every process that the plugin's task started.
func (p *Plugin) EndTree() {
	pid := p.cmd.Process.Pid
	proctree.End(func() []int {
		members := append(proctree.Members(pid), p.cgroup.members()...)
		slices.Sort(members)
		return slices.DeleteFunc(slices.Compact(members), func(member int) bool { return member == pid })
	})
}

// Kill ends the plugin process itself, at once.
func (p *Plugin) Kill() {
	if p.cmd.Process != nil {
		_ = p.cmd.Process.Kill()
	}
}

// ExplainCrash ends a plugin that broke off its task, and says why it did.
func (p *Plugin) ExplainCrash() (cause, trace string) {
	for deadline := time.Now().Add(time.Second); !p.client.Exited() && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond) // A crash takes a moment to print.
	}
	cause = "it stopped answering"
	if p.client.Exited() {
		cause = p.cmd.ProcessState.String()
	}
	p.EndTree()
	p.close()
	trace = p.stderr.String()
	for line := range strings.Lines(trace) {
		if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
			return firstLine(line), trace
		}
	}
	return cause, trace
}

func (p *Plugin) close() {
	p.closing.Do(func() {
		// go-plugin's own shutdown waits for ever on a stopped process.
		p.Kill()
		p.client.Kill()
		_ = p.lifeline.Close()
		p.cgroup.dissolve()
		if p.cmd.Process != nil {
			p.pool.mu.Lock()
			defer p.pool.mu.Unlock()
			delete(p.pool.pids, p.cmd.Process.Pid)
		}
	})
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line[:min(len(line), 300)]
}

// stderrHead keeps the start of what a plugin writes to its stderr, which is where a crash names its cause.
type stderrHead struct {
	mu   sync.Mutex
	text []byte
}

func (w *stderrHead) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.text = append(w.text, data[:min(len(data), maxTrace-len(w.text))]...)
	return len(data), nil
}

func (w *stderrHead) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return string(w.text)
}
