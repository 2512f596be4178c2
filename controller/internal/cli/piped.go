package cli

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/drover-project/drover/controller/internal/ui/terminal"
)

// pipePatience bounds the wait for a piped password: CI often leaves standard input open and idle.
const pipePatience = 10 * time.Second

// pipedLine answers a password prompt from standard input, as Ansible does where there is no terminal.
func pipedLine(ctx context.Context) (string, error) {
	lines := make(chan string, 1)
	go func() {
		var line []byte
		for b := make([]byte, 1); len(line) < 64<<10; line = append(line, b[0]) { // What follows the line is not ours.
			if n, _ := os.Stdin.Read(b); n == 0 || b[0] == '\n' {
				break
			}
		}
		lines <- strings.TrimSuffix(string(line), "\r")
	}()
	select {
	case line := <-lines:
		if line != "" {
			return line, nil
		}
	case <-time.After(pipePatience):
	case <-ctx.Done():
		return "", ctx.Err()
	}
	return "", terminal.ErrNoTerminal
}

// takePipedPasswords reads the answers to -k and -K, which come before the vault's.
func (in *invocation) takePipedPasswords(ctx context.Context) {
	if !in.askBecomePass && !in.flags.Changed("ask-pass") {
		return
	}
	if terminal.HasControlling() {
		return
	}
	// With no answer the run goes on: only sudo on this machine needs one.
	var err error
	if in.flags.Changed("ask-pass") {
		_, err = pipedLine(ctx)
	}
	if err == nil && in.askBecomePass {
		in.becomePassword, _ = pipedLine(ctx)
	}
}
