// Package guest reaches containers and chroots. It copies an agent in, which speaks over standard input
// and output. Whoever may use the runtime has every right there already, so there are no certificates.
package guest

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/drover-project/drover/controller/internal/hosts/dial"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/internal/wire"
)

const (
	// maxStarting is how many agents are copied in at once.
	maxStarting = 8
	// startTimeout bounds copying and starting one agent, unless the target allows more.
	startTimeout = 2 * time.Minute
)

// root is a container or a chroot.
type root interface {
	// inspect checks that the root can be entered, and returns the user that it runs commands as.
	inspect(ctx context.Context) (user string, err error)
	// put writes a program, which belongs to root, at path.
	put(ctx context.Context, path string, program *os.File) error
	// command is what runs argv inside, as root.
	command(argv ...string) *exec.Cmd
	// remove takes away a program that could not start, if there is a way to.
	remove(ctx context.Context, path string)
}

// Transport implements dial.Transport.
type Transport struct {
	starting *semaphore.Weighted
	agents   sync.WaitGroup
}

// AddTo gives a dialer the transport for each kind of container, and for chroots.
func AddTo(dialer dial.Dialer) {
	t := &Transport{starting: semaphore.NewWeighted(maxStarting)}
	for _, kind := range []remote.Connection{remote.Docker, remote.Podman, remote.Buildah, remote.Chroot} {
		dialer[kind] = t
	}
}

// Route implements dial.Transport.
func (t *Transport) Route(target remote.Target) (dial.Route, error) {
	open := func(ctx context.Context) (net.Conn, error) { return t.open(ctx, target) }
	return dial.Private(fmt.Sprintf("%#v", *target.Container), placeOf(target), open), nil
}

// Close implements dial.Transport. It waits until the agents, whose connections are closed, have cleaned up.
func (t *Transport) Close() { t.agents.Wait() }

func placeOf(target remote.Target) string {
	if target.Connection == remote.Chroot {
		return "the chroot " + target.Container.Name
	}
	return fmt.Sprintf("the %s container %s", target.Connection, target.Container.Name)
}

func (t *Transport) open(ctx context.Context, target remote.Target) (net.Conn, error) {
	if err := t.starting.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer t.starting.Release(1)
	conn, err := t.enter(ctx, target)
	if err == nil {
		return conn, nil
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	failure := remote.Error{Class: remote.Denied, Err: err}
	if classed, ok := errors.AsType[*remote.Error](err); ok {
		failure = *classed
	}
	failure.Err = fmt.Errorf("can't enter %s: %w", placeOf(target), failure.Err)
	return nil, &failure
}

func (t *Transport) enter(ctx context.Context, target remote.Target) (net.Conn, error) {
	inside, err := rootOf(target)
	if err != nil {
		return nil, err
	}
	program, err := openAgent(target.Container.Agent)
	if err != nil {
		return nil, err
	}
	defer program.Close()
	timeout := max(startTimeout, target.ConnectTimeout)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	user, err := inside.inspect(ctx)
	if err != nil {
		return nil, err
	}
	// From here on a cancel must wait: only an agent that has started removes its file.
	ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	path := "/" + wire.GuestPrefix + rand.Text()
	if err := inside.put(ctx, path, program); err != nil {
		inside.remove(ctx, path)
		return nil, denied("its root folder must be writable", "copy the agent in: %w", err)
	}
	conn, err := t.start(ctx, inside, path, user)
	if err != nil {
		inside.remove(context.WithoutCancel(ctx), path)
		return nil, denied(otherAgentHint, "the agent did not start: %w", err)
	}
	return conn, nil
}

func rootOf(target remote.Target) (root, error) {
	settings := *target.Container
	if _, err := exec.LookPath(settings.Program); err != nil {
		return nil, denied("install it on this machine, or put it on PATH", "%w", err)
	}
	if strings.HasPrefix(settings.Name, "-") {
		return nil, denied("check ansible_host", "its name starts with a dash")
	}
	switch target.Connection {
	case remote.Chroot:
		return &chroot{Container: settings}, nil
	case remote.Buildah:
		return &buildah{runtime{Container: settings}}, nil
	}
	return &engine{runtime: runtime{Container: settings}, podman: target.Connection == remote.Podman}, nil
}

const otherAgentHint = "if it is for another architecture, set drover_agent_program to a static Linux build of drover-agent for that"

// openAgent opens the named program, or else this one, which holds an agent too.
func openAgent(path string) (*os.File, error) {
	if path == "" {
		own, err := os.Executable()
		if err != nil {
			return nil, err
		}
		path = own
	}
	program, err := os.Open(path)
	if err != nil {
		return nil, denied("check drover_agent_program", "%w", err)
	}
	magic := make([]byte, 4)
	if _, err := program.ReadAt(magic, 0); err != nil || !bytes.Equal(magic, []byte("\x7fELF")) {
		_ = program.Close()
		return nil, denied("set drover_agent_program to a Linux build of drover-agent", "%s is not a Linux program", path)
	}
	return program, nil
}

// denied is a failure that another try won't get past.
func denied(hint, format string, args ...any) error {
	return &remote.Error{Class: remote.Denied, Err: fmt.Errorf(format, args...), Hint: hint}
}
