package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.uber.org/zap"

	"github.com/drover-project/drover/controller/internal/server"
	"github.com/drover-project/drover/controller/internal/server/store"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/logging"
	"github.com/drover-project/drover/internal/pin"
	"github.com/drover-project/drover/internal/sys/systemd"
	"github.com/drover-project/drover/internal/version"
)

type serveFlags struct {
	labProjects            []string
	ca                     caFlags
	home, settings, listen string
}

func serveCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run jobs for CI and for people who have no route to the hosts",
		Long: `Take jobs over gRPC, run each in a confined process, and keep their events for any
number of watchers. It needs the home that 'drover init' made, with its CA keys.
It keeps jobs in SQLite, or with other replicas in the PostgreSQL of DROVER_DATABASE_URL.

TERM lets running jobs finish for shutdown_grace and then cancels them; a second
signal cancels them at once. HUP reads the access rules and projects again.`,
		Example: `  drover serve
  drover serve --config /etc/drover/server.yml --listen 10.0.0.5:7412`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.serve(cmd.Context()) },
	}
	f.add(cmd.Flags())
	cmd.AddCommand(checkSettingsCommand(), backupCommand(), moveCommand())
	return cmd
}

func (f *serveFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&f.listen, "listen", "", fmt.Sprintf("the `ADDRESS` of the API (default :%d)", pin.DefaultPort))
	f.ca.register(flags)
	flags.StringVar(&f.settings, "config", "", "the `FILE` of settings and access rules (default $"+home.EnvVar+"/"+server.ConfigFile+")")
}

func (f *serveFlags) loadSettings() (server.Config, error) {
	settings, err := server.LoadConfig(cmp.Or(f.settings, filepath.Join(f.home, server.ConfigFile)), f.labProjects...)
	if f.settings == "" && errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	settings.Listen = cmp.Or(f.listen, settings.Listen)
	return settings, err
}

func (f *serveFlags) options(log io.Writer) (options server.Options, err error) {
	if f.home, err = filepath.Abs(cmp.Or(f.home, home.Dir())); err != nil {
		return options, err
	}
	options = server.Options{Home: f.home, DatabaseURL: os.Getenv(server.DatabaseEnvVar), Log: logging.New(log, zap.InfoLevel, 100)}
	if options.Config, err = f.loadSettings(); err != nil {
		return options, err
	}
	known, err := home.Open(f.home)
	if err != nil {
		return options, err
	}
	options.Lab = known.IsLab()
	secrets := []string{f.ca.folder(), f.ca.file(), f.settings, options.Web.Key, options.Web.OIDC.ClientSecretFile}
	secrets = append(secrets, options.Notifications.Files()...)
	for _, secret := range append(secrets, store.Postgres{URL: options.DatabaseURL}.SecretFiles()...) {
		if abs, err := filepath.Abs(secret); err == nil && secret != "" {
			options.Secrets = append(options.Secrets, abs)
		}
	}
	options.CA, err = f.ca.unlock()
	return options, err
}

func (f *serveFlags) serve(ctx context.Context) error {
	options, err := f.options(os.Stderr)
	if err != nil {
		return err
	}
	stops, reloads := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(stops, os.Interrupt, syscall.SIGTERM)
	signal.Notify(reloads, syscall.SIGHUP)
	running, err := server.Start(ctx, options)
	if err != nil {
		return err
	}
	log := options.Log
	log.Info("serving", zap.String("address", running.Address()), zap.String("ca", pin.Of(options.CA.Trust().OperatorCAs[0])),
		zap.Int("rules", len(options.Rules)), zap.String("version", version.String()))
	systemd.Notify("READY=1")
	for {
		select {
		case <-reloads:
			if settings, err := f.loadSettings(); err != nil {
				log.Error("the rules stay as they were", zap.Error(err))
			} else {
				running.Reload(settings)
				log.Info("rules read again, and projects; other settings need a restart", zap.Int("rules", len(settings.Rules)))
			}
		case <-stops:
			ctx, hurry := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
			defer hurry()
			log.Info("stopping", zap.Duration("grace", time.Duration(options.ShutdownGrace)))
			return running.Stop(ctx)
		}
	}
}

func checkSettingsCommand() *cobra.Command {
	var f serveFlags
	var settingsOnly bool
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Check all that the server needs to start, and change nothing",
		Long: `Check the settings and access rules, the home and its keys, the ports, the work folder
and the database, as 'drover serve' does. It is safe while the server runs.`,
		Example: `  drover serve check
  drover serve check --settings-only --config server.yml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := f.check(cmd.Context(), settingsOnly)
			if err == nil {
				fmt.Fprintf(stdout, "The settings are good, with %s.\n", diag.Count(len(settings.Rules), "rule"))
			}
			return err
		},
	}
	f.add(cmd.Flags())
	cmd.Flags().BoolVar(&settingsOnly, "settings-only", false, "check only the file, as on a machine that is not the server")
	return cmd
}

func (f *serveFlags) check(ctx context.Context, settingsOnly bool) (server.Config, error) {
	if settingsOnly {
		f.home = home.Dir()
		return f.loadSettings()
	}
	options, err := f.options(io.Discard)
	if err != nil {
		return options.Config, err
	}
	return options.Config, server.Check(ctx, options)
}

func backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the server's SQLite database, even while it runs",
		Long: `Write a consistent copy of the SQLite database to a new file. Jobs that are queued
now are cancelled if it is restored, since they may have run by then. Keep the rest of
DROVER_HOME too: the copy is of little use without the CA keys and server/secret.key.`,
		Example: "  drover serve backup /var/backups/drover-$(date +%F).db",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := filepath.Abs(home.Dir())
			if err != nil {
				return err
			}
			if os.Getenv(server.DatabaseEnvVar) != "" {
				return errors.New(server.DatabaseEnvVar + " is set; back that database up with pg_dump")
			}
			return store.BackupSQLite(cmd.Context(), server.SQLitePath(dir), args[0])
		},
	}
}
