package sdk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/sys/proctree"
	"github.com/drover-project/drover/internal/wire"
)

const (
	// lookEvery is how often a running child is checked on, in case others hold its pipes open.
	lookEvery = 50 * time.Millisecond
	// linger is how long output may follow a child's exit, as that of `cmd > >(tee log)` does.
	linger     = 400 * time.Millisecond
	pipeBuffer = 64 << 10
)

// errStopped is the cause of a cancellation after which the agent signals every process itself.
var errStopped = errors.New("the task was stopped")

// family is the processes that a plugin has started.
type family struct {
	// adopts says that this process is a subreaper, so it must also wait for orphans.
	adopts bool

	mu        sync.Mutex
	running   map[int]bool
	finishing int
}

// mustFinish reports whether a child is running that should not be interrupted.
func (f *family) mustFinish() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.finishing > 0
}

// reap collects the orphans that have ended, and reports whether any is left.
func (f *family) reap() (left bool) {
	if !f.adopts {
		return false
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	awaited := func(pid int) bool { return f.running[pid] }
	return proctree.Reap(awaited) && (len(f.running) == 0 || proctree.HasAdopted(awaited))
}

func (f *family) start(ctx context.Context, path string, env []string, command *Command, files []uintptr) (pid int, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	argv := command.Argv
	if ulimit := os.Getenv(wire.PluginUlimitKey); ulimit != "" {
		argv = append([]string{"sh", "-c", ulimit + `exec "$0" "$@"`, path}, argv[1:]...)
		path = "/bin/sh"
	}
	proctree.StartUsual(func() {
		pid, err = syscall.ForkExec(path, argv, &syscall.ProcAttr{
			Dir: command.Dir, Env: env, Files: files, Sys: &syscall.SysProcAttr{Setpgid: true},
		})
	})
	if err != nil {
		if command.Dir != "" {
			if dirErr := unix.Access(command.Dir+"/.", unix.X_OK); dirErr != nil {
				return 0, &fs.PathError{Op: "change to folder", Path: command.Dir, Err: dirErr}
			}
		}
		return 0, &fs.PathError{Op: "run", Path: command.Argv[0], Err: err}
	}
	f.running[pid] = true
	if command.Finish {
		f.finishing++
	}
	return pid, nil
}

func (f *family) forget(pid int, command *Command) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.running, pid)
	if command.Finish {
		f.finishing--
	}
}

// devNull is an empty input. A chroot may have no /dev, and gets a pipe that has ended.
var devNull = sync.OnceValues(func() (*os.File, error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if !errors.Is(err, fs.ErrNotExist) {
		return null, err
	}
	null, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	return null, writer.Close()
})

// run uses bare descriptors and one poll loop: os/exec's goroutines would add a tenth to a short command.
func (f *family) run(ctx context.Context, path string, env []string, command *Command) (int, error) {
	c := child{family: f, writers: [2]io.Writer{command.Stdout, command.Stderr}}
	stdin, err := devNull()
	if err != nil {
		return 0, err
	}
	var feed *os.File
	if command.Stdin != nil {
		if stdin, feed, err = os.Pipe(); err != nil {
			return 0, err
		}
		defer feed.Close()
	}
	files := []uintptr{stdin.Fd()}
	for i := 0; i < 2 && err == nil; i++ {
		var ends [2]int
		if err = proctree.Pipe(&ends); err == nil {
			defer unix.Close(ends[0])
			c.pipes[i] = unix.PollFd{Fd: int32(ends[0]), Events: unix.POLLIN}
			files = append(files, uintptr(ends[1]))
		}
	}
	if err == nil {
		c.pid, err = f.start(ctx, path, env, command, files)
	}
	for _, fd := range files[1:] {
		_ = unix.Close(int(fd))
	}
	if feed != nil {
		_ = stdin.Close()
	}
	if err != nil {
		return 0, err
	}
	defer f.forget(c.pid, command)
	fed := make(chan error, 1)
	if feed != nil {
		go func() { fed <- feedStdin(feed, command.Stdin); _ = feed.Close() }()
	}
	if !command.Finish {
		defer context.AfterFunc(ctx, func() {
			if !errors.Is(context.Cause(ctx), errStopped) {
				c.stop()
			}
		})()
	}
	c.follow()
	select {
	case err = <-fed:
	default:
	}
	if !command.Finish && ctx.Err() != nil {
		return c.code(), ctx.Err()
	}
	return c.code(), errors.Join(c.err, err)
}

// feedStdin fails only if from does. A child may ignore its input.
func feedStdin(feed *os.File, from io.Reader) error {
	_, err := io.Copy(struct{ io.Writer }{feed}, from)
	if err == nil || errors.Is(err, syscall.EPIPE) || errors.Is(err, os.ErrClosed) {
		return nil
	}
	return fmt.Errorf("read the command's input: %w", err)
}

type child struct {
	*family
	pid     int
	pipes   [2]unix.PollFd // A negative descriptor has reached its end.
	writers [2]io.Writer
	status  unix.WaitStatus
	ended   atomic.Bool
	err     error
}

func (c *child) code() int {
	if c.status.Signaled() {
		return -int(c.status.Signal())
	}
	return c.status.ExitStatus()
}

func (c *child) stop() {
	_ = unix.Kill(-c.pid, unix.SIGTERM)
	time.AfterFunc(proctree.Grace, func() {
		if !c.ended.Load() {
			_ = unix.Kill(-c.pid, unix.SIGKILL)
		}
	})
}

func (c *child) open() bool { return c.pipes[0].Fd >= 0 || c.pipes[1].Fd >= 0 }

// follow relays the child's output until it has ended.
func (c *child) follow() {
	pool := wire.Buffers()
	buffer := pool.Get(pipeBuffer)
	defer pool.Put(buffer)
	for looked := time.Now(); c.open() && !c.ended.Load(); {
		c.relay(*buffer, lookEvery)
		if time.Since(looked) >= lookEvery {
			looked = time.Now()
			c.wait(unix.WNOHANG)
			c.reap()
		}
	}
	if !c.ended.Load() {
		var reaper *time.Timer
		reaper = time.AfterFunc(time.Hour, func() {
			if c.reap(); !c.ended.Load() {
				reaper.Reset(lookEvery)
			}
		})
		reaper.Reset(lookEvery)
		c.wait(0)
		reaper.Stop()
	}
	// A slow reader can't cost the child's own output: the first pass empties both pipes.
	for deadline := time.Now().Add(linger); c.open() && time.Now().Before(deadline); {
		c.relay(*buffer, time.Until(deadline))
	}
	for _, pipe := range c.pipes {
		if pipe.Fd >= 0 {
			c.err = errors.Join(c.err, drain(pipe.Fd))
		}
	}
}

func (c *child) wait(options int) {
	for {
		pid, err := unix.Wait4(c.pid, &c.status, options, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil {
			c.err = fmt.Errorf("wait for the command: %w", err)
		}
		c.ended.Store(pid != 0)
		return
	}
}

func (c *child) relay(buffer []byte, patience time.Duration) {
	if n, _ := unix.Poll(c.pipes[:], int(max(patience.Milliseconds(), 0))+1); n <= 0 {
		return
	}
	for i := range c.pipes {
		pipe := &c.pipes[i]
		if pipe.Fd < 0 || pipe.Revents == 0 {
			continue
		}
		n, err := unix.Read(int(pipe.Fd), buffer)
		if n <= 0 && !errors.Is(err, unix.EINTR) {
			pipe.Fd = -1
		}
		if n > 0 && c.err == nil {
			if _, c.err = c.writers[i].Write(buffer[:n]); c.err != nil && !c.ended.Load() && !c.mustFinish() {
				c.stop()
			}
		}
	}
}

// drain hands a pipe that a daemon still holds to a process of its own, which
// outlives plugin and agent. With no reader, the daemon would die at its next write.
func drain(pipe int32) error {
	null, err := devNull()
	if err != nil {
		return err
	}
	cat, err := lookPath("cat", "", "/bin:/usr/bin:"+os.Getenv("PATH"))
	if err == nil {
		_, err = syscall.ForkExec(cat, []string{"cat"}, &syscall.ProcAttr{
			Dir: "/", Files: []uintptr{uintptr(pipe), null.Fd(), null.Fd()}, Sys: &syscall.SysProcAttr{Setsid: true},
		})
	}
	if err != nil {
		return fmt.Errorf("keep a background process's output open: %w", err)
	}
	return nil
}
