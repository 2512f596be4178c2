package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/drover-project/drover/controller/internal/server"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/controller/internal/ui/report"
)

// labServer is the server of `drover lab --server`, which runs in the lab's own process.
type labServer struct {
	wanted   bool
	settings string
	project  string
}

func (l *labServer) add(flags *pflag.FlagSet) {
	flags.BoolVar(&l.wanted, "server", false, "start a server too, and set "+serverEnvVar+" so that play and run go through it")
	flags.StringVar(&l.settings, "server-config", "", "a settings `file` for that server, to try access rules")
	flags.StringVar(&l.project, "project", "", "have that server serve this `folder`'s saved jobs, under the folder's name")
}

// start returns the variables that lead to the server. Its log is server.log in the lab's home.
func (l *labServer) start(labHome string) (env []string, stop func(), err error) {
	if !l.wanted && l.settings == "" && l.project == "" {
		return nil, func() {}, nil
	}
	log, err := os.Create(filepath.Join(labHome, "server.log"))
	if err != nil {
		return nil, nil, err
	}
	flags := serveFlags{home: labHome, settings: l.settings, listen: "127.0.0.1:0", ca: caFlags{dir: home.CADir(labHome)}}
	if l.project != "" {
		l.project, _ = filepath.Abs(l.project) // Without a working folder it is not found, which addLabProject says.
		flags.labProjects = []string{filepath.Base(l.project)}
	}
	options, err := flags.options(log)
	options.ShutdownGrace = 0
	if err == nil && l.project != "" {
		err = addLabProject(&options.Config, l.project, labHome)
	}
	var running *server.Server
	if err == nil {
		running, err = server.Start(context.Background(), options)
	}
	if err != nil {
		_ = log.Close()
		return nil, nil, err
	}
	return []string{serverEnvVar + "=" + running.Address()}, func() {
		_ = running.Stop(context.Background()) // Its files are about to be removed.
		if err := server.DiscardLab(context.Background(), options); err != nil {
			report.PrintWarning(os.Stderr, fmt.Errorf("the lab's schema was not removed from the database: %w", err))
		}
		_ = log.Close()
	}, nil
}
