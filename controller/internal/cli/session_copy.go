package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/controller/internal/hosts/fleet"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/run/actions"
	"github.com/drover-project/drover/controller/internal/ui/report"
	"github.com/drover-project/drover/internal/identity"
)

const (
	// copyPatience is how long a copy that was cut goes on trying without getting any further.
	copyPatience = time.Minute
	copyPause    = time.Second
	// copyBeat is how often a log hears of a copy's progress.
	copyBeat = 10 * time.Second
)

type copyFlags struct {
	sessionFlags
	quiet bool
}

func copyCommand() *cobra.Command {
	var f copyFlags
	cmd := &cobra.Command{
		Use:   "cp SOURCE DEST",
		Short: "Copy a file or a folder to or from a host",
		Long: `Copy a file or a folder. Either end, or both, may be [USER@]HOST:PATH.
A folder goes inside DEST; with a final slash, only what it holds does.
A copy that is cut goes on by itself, and one that is run again goes on where it stopped.`,
		Example: `  drover cp release.tar.gz web1:/srv/
  drover cp web1:/var/log/nginx .
  drover cp -u deploy site/ web1:/srv/site`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd.Context(), args[0], args[1]) },
	}
	flags := cmd.Flags()
	f.add(flags)
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "show no progress")
	flags.BoolP("recursive", "r", false, "") // It is always so.
	flags.Lookup("recursive").Hidden = true
	return cmd
}

// splitPlace reads [HOST:]PATH. As for scp, a colon after a slash is part of a path here.
func splitPlace(place string) (host, path string) {
	host, path, found := strings.Cut(place, ":")
	if !found || host == "" || strings.Contains(host, "/") {
		return "", place
	}
	return host, cmp.Or(path, ".")
}

func (f *copyFlags) run(ctx context.Context, source, dest string) error {
	c := &actions.Copy{}
	var names []string
	var remoteEnds []*actions.CopyEnd
	for i, end := range []*actions.CopyEnd{&c.From, &c.To} {
		var host string
		host, end.Path = splitPlace([]string{source, dest}[i])
		if host != "" {
			names = append(names, host)
			remoteEnds = append(remoteEnds, end)
		}
	}
	if len(names) == 0 || source == "" || dest == "" {
		return exitWith(exitUsage, errors.New("give two paths, at least one of them as HOST:PATH"))
	}
	hosts, done, err := f.hosts(ctx, identity.ActionCopy, names...)
	if err != nil {
		return err
	}
	defer done()
	for i, end := range remoteEnds {
		end.Target = &hosts[i].Target
		end.User = hosts[i].User
	}
	agents := fleet.New(fleet.Options{Dialer: hosts[0].Dialer})
	defer agents.Close()
	c.Fleet = agents
	return onTerminal(ctx, func(s session) error {
		c.Warn = func(text string) { s.warn(errors.New(text)) }
		began := time.Now()
		if !f.quiet {
			defer showProgress(s, func() string { return copyProgress(c, time.Since(began)) })()
		}
		if err := copyToEnd(s, c); err != nil {
			return f.explain(remote.AsError(err).Host, err)
		}
		if !f.quiet {
			s.term.PrintErr([]byte(copySummary(c, time.Since(began)) + "\n"))
		}
		return nil
	})
}

// copyToEnd tries again after a cut, and once from the start if a part that was kept turns out to be of other content.
func copyToEnd(s session, c *actions.Copy) error {
	var furthest int64
	var stuckSince time.Time
	startedOver := false
	for {
		err := c.Run(s.ctx)
		if err == nil || s.ctx.Err() != nil || !c.Reached.Load() {
			return err
		}
		switch class := remote.AsError(err).Class; {
		case class == remote.Failed && c.Kept.Load() > 0 && !startedOver:
			startedOver = true
			continue
		case class != remote.Transient && class != remote.Lost:
			return err
		}
		if kept := c.Kept.Load(); stuckSince.IsZero() || kept > furthest {
			s.warn(fmt.Errorf("the copy was cut, and will go on: %w", err))
			furthest = kept
			stuckSince = time.Now()
		}
		if time.Since(stuckSince) > copyPatience {
			return err
		}
		select {
		case <-s.ctx.Done():
		case <-time.After(copyPause):
		}
	}
}

// showProgress keeps a line below a terminal's output, or adds it to a log now and then, until stop is called.
func showProgress(s session, line func() string) (stop func()) {
	if s.term.ShowStatus(func() []string { return []string{line()} }) {
		return func() {}
	}
	ctx, stop := context.WithCancel(s.ctx)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(copyBeat):
				s.term.PrintErr([]byte(line() + "\n"))
			}
		}
	}()
	return stop
}

func copyProgress(c *actions.Copy, spent time.Duration) string {
	moved, total := c.Moved.Load(), c.Total.Load()
	if total <= 0 {
		return fmt.Sprintf("... %s, %v", report.Bytes(moved), spent.Truncate(time.Second))
	}
	done := min(c.Kept.Load()+moved, total)
	return fmt.Sprintf("... %s of %s, %d%%, %s/s",
		report.Bytes(done), report.Bytes(total), done*100/total, report.Bytes(int64(float64(moved)/spent.Seconds())))
}

func copySummary(c *actions.Copy, spent time.Duration) string {
	took := spent.Round(time.Millisecond)
	switch kept, total := c.Kept.Load(), c.Total.Load(); {
	case kept > 0:
		return fmt.Sprintf("Copied %s in %v, resuming after the first %s.", report.Bytes(total-kept), took, report.Bytes(kept))
	case total > 0:
		return fmt.Sprintf("Copied %s in %v.", report.Bytes(total), took)
	}
	return fmt.Sprintf("Done in %v.", took)
}
