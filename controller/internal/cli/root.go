// Package cli holds drover's commands, and wires the controller's parts together for them.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/controller/internal/run"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/ui/report"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/version"
)

// Ansible's exit codes for a command that never got to run a task.
const (
	exitFailure = 1
	exitUsage   = 2
)

// exitDrift is for --check --exit-code, when something would change.
const exitDrift = 10

// exitError ends the command with a chosen code.
type exitError struct {
	code int
	err  error // Nil if all has been said.
}

func (e *exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit code %d", e.code)
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// exitWith makes a command print err, if there is one, and exit with code.
func exitWith(code int, err error) error {
	if code == 0 && err == nil {
		return nil
	}
	return &exitError{code: code, err: err}
}

// Main runs the command that args name, without the program's own name, and returns the exit code.
func Main(args []string) int {
	root := rootCommand()
	started := false // Cobra gives its own complaints no type, but all come before RunE.
	noteStart(root, &started)
	root.SetArgs(actAs(root, os.Args[0], args))
	root.SetOut(stdout)
	cmd, err := root.ExecuteC()
	if err != nil && !started {
		err = exitWith(exitUsage, &diag.Error{Err: err, Hint: fmt.Sprintf("run '%s --help' for the flags and an example", cmd.CommandPath())})
	}
	code, err := exitCode(withLostOutput(err, stdout.lost))
	if err != nil {
		report.PrintError(os.Stderr, err)
	}
	return code
}

// exitCode splits a command's error into the exit code and what is left to print.
func exitCode(err error) (int, error) {
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.code, exit.err
	}
	if errors.Is(err, context.Canceled) { // Ctrl-C at a prompt.
		return engine.ExitCancelled, nil
	}
	if err != nil {
		return run.ExitCode(err), err
	}
	return 0, nil
}

func noteStart(cmd *cobra.Command, started *bool) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return run(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		noteStart(sub, started)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "drover",
		Short: "Run Ansible playbooks through agents, with no SSH",
		Example: `  drover lab --hosts 3 -- drover run all -a uptime    # try it on throw-away hosts
  drover play -i inventory site.yml --check --diff    # see what a playbook would change`,
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.Flags().Bool("version", false, "print the version") // Cobra would take -v for it.
	addGroup(root, "Run:", append(withVersion(playCommands()), linksCommand()))
	addGroup(root, "Work on one host:", sessionCommands())
	addGroup(root, "Look at what you wrote:", slices.Concat(contentCommands(), withVersion(inventoryCommands())))
	addGroup(root, "Hosts and trust:", trustCommands())
	addGroup(root, "Server:", serverCommands())
	return root
}

// withVersion gives --version to the commands that stand in for one of Ansible's.
func withVersion(commands []*cobra.Command) []*cobra.Command {
	for _, cmd := range commands {
		cmd.Version = version.String()
		cmd.SetVersionTemplate("drover version {{.Version}}\n")
	}
	return commands
}

func addGroup(root *cobra.Command, title string, commands []*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}
