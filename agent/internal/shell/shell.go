// Package shell runs a user's shell as sshd would, on pipes or on a terminal, and ends all that it starts.
//
// A keeper stands between the agent and the shell. It adopts whatever detaches
// itself, and ends it all when the agent hangs up or dies.
package shell

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"github.com/drover-project/drover/internal/sys/login"
	"github.com/drover-project/drover/internal/sys/proctree"
)

// Spec says what to start.
type Spec struct {
	Program string // Empty means /bin/sh.
	Command []byte // Empty starts a login shell.
	Env     [][]byte
	Dir     string
	As      login.Process
	// Terminal, if set, is the size of the shell's terminal.
	Terminal *Size
}

// Exit says how a shell ended.
type Exit struct {
	Status int
	Signal string // Set if one killed it.
}

func (e Exit) String() string { return cmp.Or(e.Signal, fmt.Sprint("exit ", e.Status)) }

// report is what the keeper says: an empty one or Error at the start, and then the exit.
type report struct {
	Error string
	Exit  Exit
}

// Shell is a running shell. Always Close it.
type Shell struct {
	Stdin          io.Writer
	Stdout, Stderr io.Reader

	keeper   *exec.Cmd
	lifeline *os.File // The keeper reads the spec from it, and then waits for its end.
	reports  *json.Decoder
	terminal *terminal
	input    *os.File
	ours     []*os.File
	exit     Exit
	closing  sync.Once
}

// Start returns once the shell is running.
func Start(spec Spec) (*Shell, error) {
	keeper := &exec.Cmd{Path: login.OwnBinary(), Args: []string{keeperName}, Dir: "/", Env: []string{}}
	keeper.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // It stays in the agent's session, and so is not reaped as an orphan.
	s := &Shell{keeper: keeper}
	err := s.connect(&spec)
	if err == nil {
		proctree.StartUsual(func() { err = keeper.Start() })
	}
	for _, theirs := range keeper.ExtraFiles {
		_ = theirs.Close()
	}
	var started report
	if err == nil {
		err = json.NewEncoder(s.lifeline).Encode(spec)
	}
	if err == nil {
		err = s.reports.Decode(&started)
	}
	if started.Error != "" {
		err = errors.New(started.Error)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// connect makes the keeper's files, in the order in which it expects them.
func (s *Shell) connect(spec *Spec) (err error) {
	pipe := func(toKeeper bool) *os.File {
		theirs, ours, failure := os.Pipe()
		if failure != nil {
			err = failure
			return nil
		}
		if !toKeeper {
			theirs, ours = ours, theirs
		}
		// A program may open its streams again, as /dev/stdout. If that fails, they still work.
		_ = theirs.Chown(int(spec.As.UID), -1)
		s.keeper.ExtraFiles = append(s.keeper.ExtraFiles, theirs)
		s.ours = append(s.ours, ours)
		return ours
	}
	s.lifeline = pipe(true)
	s.reports = json.NewDecoder(pipe(false))
	if spec.Terminal == nil {
		s.input = pipe(true)
		s.Stdin = s.input
		s.Stdout = pipe(false)
		s.Stderr = pipe(false)
		return err
	}
	if err != nil {
		return err
	}
	master, device, err := openTerminal(*spec.Terminal, spec.As.UID)
	if err != nil {
		return fmt.Errorf("open a terminal: %w", err)
	}
	spec.Env = append(spec.Env, []byte("SSH_TTY="+device.Name()))
	s.keeper.ExtraFiles = append(s.keeper.ExtraFiles, device)
	s.ours = append(s.ours, master.File)
	s.terminal = master
	s.Stdin = master
	s.Stdout = master
	s.Stderr = strings.NewReader("")
	return nil
}

// EndInput closes the shell's standard input. A terminal stays open, as under ssh.
func (s *Shell) EndInput() {
	if s.input != nil {
		_ = s.input.Close()
	}
}

// Resize tells the programs on the terminal, if there is one, of a new size.
func (s *Shell) Resize(size Size) {
	if s.terminal != nil {
		s.terminal.resize(size)
	}
}

// Wait returns when the shell itself has exited.
func (s *Shell) Wait() error {
	var ended report
	err := s.reports.Decode(&ended)
	s.exit = ended.Exit
	return err
}

// Exit says how the shell ended, after Wait.
func (s *Shell) Exit() Exit { return s.exit }

// Close ends every process of the session, and returns when they are gone.
func (s *Shell) Close() {
	s.closing.Do(func() {
		for _, file := range s.ours {
			_ = file.Close()
		}
		if s.keeper.Process != nil {
			_ = s.keeper.Wait()
		}
	})
}
