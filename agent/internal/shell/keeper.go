package shell

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/sys/proctree"
)

// keeperName is the name under which this program is started as a keeper.
const keeperName = "drover-session"

// The keeper's files. A terminal stands for all three streams.
const (
	lifelineFD = 3 + iota
	reportsFD
	stdinFD
	stdoutFD
	stderrFD
)

// KeepIfAsked never returns if this process was started as a keeper.
func KeepIfAsked() {
	if os.Args[0] != keeperName {
		return
	}
	lifeline := inherited(lifelineFD)
	reports := json.NewEncoder(inherited(reportsFD))
	hungUp, hangUp := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	_ = proctree.AdoptOrphans() // Without it, what has left the shell's tree is out of reach.

	var spec Spec
	var shell int
	err := json.NewDecoder(lifeline).Decode(&spec)
	if err == nil {
		shell, err = startShell(spec)
	}
	if err != nil {
		_ = reports.Encode(report{Error: err.Error()})
		os.Exit(1)
	}
	_ = reports.Encode(report{}) // If the agent has gone, the lifeline says so.
	go func() {
		_, _ = io.Copy(io.Discard, lifeline)
		hangUp()
	}()
	alone := make(chan struct{})
	go func() {
		defer close(alone)
		reap(shell, func(exit Exit) {
			_ = reports.Encode(report{Exit: exit})
			if spec.Terminal != nil { // On pipes, as under ssh, whoever still has the output may finish it.
				hangUp()
			}
		})
	}()
	select {
	case <-alone:
	case <-hungUp.Done():
		endAll()
		select {
		case <-alone:
		case <-time.After(time.Second): // One is stuck in the kernel.
		}
	}
	os.Exit(0)
}

func inherited(fd int) *os.File {
	syscall.CloseOnExec(fd)
	return os.NewFile(uintptr(fd), "")
}

func startShell(spec Spec) (pid int, err error) {
	program := cmp.Or(spec.Program, "/bin/sh")
	if _, err := os.Stat(program); err != nil {
		return 0, err
	}
	cmd := &exec.Cmd{Path: program, Args: []string{"-" + filepath.Base(program)}, Dir: spec.Dir}
	if len(spec.Command) > 0 {
		cmd.Args = []string{filepath.Base(program), "-c", string(spec.Command)}
	}
	for _, entry := range spec.Env {
		cmd.Env = append(cmd.Env, string(entry))
	}
	if _, err := os.Stat(spec.Dir); err != nil {
		cmd.Dir = "/"
	}
	stdin := inherited(stdinFD)
	stdout, stderr := stdin, stdin
	if spec.Terminal == nil {
		stdout = inherited(stdoutFD)
		stderr = inherited(stderrFD)
	}
	defer stdin.Close()
	defer stdout.Close()
	defer stderr.Close()
	cmd.Stdin = stdin
	cmd.Stdout = stdout
	cmd.Stderr = stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: spec.Terminal != nil}
	spec.As.Prepare(cmd)
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	return cmd.Process.Pid, nil
}

// reap collects every child until there is none, and tells of the shell's exit.
func reap(shell int, exited func(Exit)) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return
		case pid == shell && status.Signaled():
			exited(Exit{Signal: cmp.Or(unix.SignalName(status.Signal()), status.Signal().String())})
		case pid == shell:
			exited(Exit{Status: status.ExitStatus()})
		}
	}
}

// endAll hangs up first: an interactive shell ignores TERM, and an editor saves its work on HUP.
func endAll() {
	members := func() []int { return proctree.Members(os.Getpid()) }
	for _, pid := range members() {
		_ = syscall.Kill(pid, syscall.SIGHUP)
	}
	proctree.End(members)
}
