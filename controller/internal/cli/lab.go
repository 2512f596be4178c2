package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/controller/internal/lab"
	"github.com/drover-project/drover/controller/internal/ui/report"
)

func labCommand() *cobra.Command {
	var server labServer
	var hosts, agentConfig, pluginDir string
	cmd := &cobra.Command{
		Use:   "lab --hosts NAMES|COUNT -- COMMAND...",
		Short: "Run a command against throw-away agents on this machine",
		Long: `Start one real agent for each name, on loopback and under throw-away CAs, and run
COMMAND with DROVER_HOME set so that those names reach those agents. Then stop
them, and exit with COMMAND's status.

Every lab host is this machine: tasks run here for real, as you.`,
		Example: `  drover lab --hosts 3 -- drover run all -a uptime
  drover lab --hosts web1,db1 -- drover play -i inventory site.yml --check
  drover lab --hosts 2 -- bash`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("give the command to run, after --")
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error {
			names, err := lab.ParseHosts(hosts)
			if err != nil {
				return exitWith(exitUsage, fmt.Errorf("--hosts: %w", err))
			}
			options := lab.Options{Hosts: names}
			if agentConfig != "" {
				options.AgentArgs = append(options.AgentArgs, "--config", agentConfig)
			}
			if pluginDir != "" {
				options.AgentArgs = append(options.AgentArgs, "--plugin-dir", pluginDir)
			}
			return runLab(options, &server, args)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&hosts, "hosts", "3", "the hosts' names, with commas between them; or a count, which stands for h1, h2, ...")
	flags.StringVar(&agentConfig, "agent-config", "", "a configuration `file` for the agents, to try a policy")
	flags.StringVar(&pluginDir, "plugin-dir", "", "a `folder` of third-party plugins for the agents")
	server.add(flags)
	return cmd
}

func runLab(options lab.Options, server *labServer, args []string) (err error) {
	if runtime.GOOS != "linux" {
		return errors.New("a lab's hosts are this machine, and agents need Linux; run it in a Linux container or virtual machine")
	}
	if options.Program, err = os.Executable(); err != nil {
		return err
	}
	signals := lab.CatchSignals()
	running, err := lab.Start(options)
	if err != nil {
		return err
	}
	defer func() {
		if err := running.Stop(); err != nil {
			report.PrintWarning(os.Stderr, fmt.Errorf("the lab's folder was not removed: %w", err))
		}
	}()
	toServer, stopServer, err := server.start(running.Home())
	if err != nil {
		return err
	}
	defer stopServer()
	fmt.Fprintf(os.Stderr, "lab: %s, and tasks run here for real\n", describeLab(options.Hosts))

	command := exec.Command(args[0], args[1:]...)
	if args[0] == "drover" && command.Err != nil { // Run as bin/drover, it need not be on PATH.
		command = exec.Command(options.Program, args[1:]...)
	}
	command.Env = append(running.Environ(os.Environ()), toServer...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	return exitWith(lab.Run(command, signals))
}

func describeLab(hosts []string) string {
	switch n := len(hosts); {
	case n == 1:
		return hosts[0] + " is this machine"
	case n <= 5:
		return strings.Join(hosts, ", ") + " are all this machine"
	default:
		return fmt.Sprintf("the %d hosts from %s to %s are all this machine", n, hosts[0], hosts[n-1])
	}
}
