// Package daemon is the agent as a program: its commands, its configuration, and the wiring of its parts.
package daemon

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/drover-project/drover/agent/internal/supervisor"
	"github.com/drover-project/drover/internal/logging"
	"github.com/drover-project/drover/internal/version"
)

// Main runs drover-agent with args, which lack the program's name, and returns the exit code.
func Main(args []string) int {
	root := &cobra.Command{
		Use:           "drover-agent",
		Short:         "Run tasks on this host for Drover's controllers",
		Example:       "  drover-agent enroll web1.pem\n  drover-agent serve",
		SilenceErrors: true,
		SilenceUsage:  true,
		Version:       version.String(),
	}
	root.Flags().Bool("version", false, "print the version")
	s := newSettings(root.PersistentFlags())
	root.AddCommand(serveCommand(s), checkCommand(s), requestCommand(s), enrollCommand(s), joinCommand(s))
	root.SetArgs(args)
	if err := root.Execute(); err != nil {
		if errors.Is(err, fs.ErrPermission) && os.Geteuid() != 0 {
			err = fmt.Errorf("%w; run as root, or name your own folders with --identity-dir and --state-dir", err)
		}
		fmt.Fprintln(os.Stderr, "drover-agent:", err)
		return 1
	}
	return 0
}

func serveCommand(s *settings) *cobra.Command {
	return &cobra.Command{
		Use:   "serve",
		Short: "Listen for controllers",
		Long: `Listen for controllers, and run their tasks.

TERM stops listening and leaves running tasks to finish. INT ends them too.
HUP reads the credentials, the policy and relay_to again.`,
		Example: "  drover-agent serve --listen 127.0.0.1:7411 --identity-dir ./identity --state-dir ./state",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			c, err := s.load()
			if err != nil {
				return err
			}
			if _, err := os.Stat(c.IdentityDir); err != nil { // Say this first, before asking for a port or for root.
				_, err = c.openIdentity()
				return err
			}
			return supervisor.Run(supervisor.Options{Listen: c.listenAddress(), StateDir: c.StateDir, Args: s.args(), Log: c.logger()})
		},
	}
}

func checkCommand(s *settings) *cobra.Command {
	return &cobra.Command{
		Use:     "check",
		Short:   "Check the configuration and the credentials, without serving",
		Example: "  drover-agent check --config new-agent.yml",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			c, err := s.load()
			if err != nil {
				return err
			}
			store, err := c.openIdentity()
			if err != nil {
				return err
			}
			self := store.Self()
			way := "on " + c.Listen
			if c.DialOutTo != "" {
				way = "dialling " + c.DialOutTo
			}
			fmt.Printf("%s, %s, with a certificate until %s\n", self.ID, way, self.Expires().UTC().Format(time.DateOnly))
			if err := store.CheckSelf(); err != nil {
				fmt.Fprintln(os.Stderr, "drover-agent: warning:", err)
			}
			return nil
		},
	}
}

func (c *config) logger() *zap.Logger {
	level, _ := zapcore.ParseLevel(c.LogLevel) // validate has seen it.
	return logging.New(os.Stderr, level, 20)
}
