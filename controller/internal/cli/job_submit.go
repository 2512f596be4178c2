package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/drover-project/drover/controller/client"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/ui/report"
	"github.com/drover-project/drover/controller/internal/ui/terminal"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// cancelTime is how long an interrupted client waits to see its job stop.
const cancelTime = 20 * time.Second

// submitFlags are those of a run that goes through a server.
type submitFlags struct {
	serverFlag
	detach     bool
	answerWait lifeFlag
	key        string
	paths, env []string
}

func (f *submitFlags) add(flags *pflag.FlagSet) {
	f.serverFlag.add(flags, "run as a job of the server at this `ADDRESS` (default $"+serverEnvVar+")")
	flags.BoolVar(&f.detach, "detach", false, "with --server: print the job's id, and don't wait")
	flags.Var(&f.answerWait, "wait-for-answers", "with --server: keep each prompt open for this `TIME`, for 'drover jobs answer'")
	flags.StringArrayVar(&f.paths, "bundle", nil, "with --server: also send this `PATH`, from outside the project")
	flags.StringArrayVar(&f.env, "send-env", nil, "with --server: also send the environment variable of this `NAME`")
	flags.StringVar(&f.key, "request-key", "", "with --server: make no second job if this `KEY` has made one")
}

// checkLocal refuses the flags that promise what only a server can do.
func (f *submitFlags) checkLocal() error {
	if f.address == "" && (f.detach || f.answerWait != 0 || f.key != "") {
		return exitWith(exitUsage, errors.New("--detach, --wait-for-answers and --request-key need a server; give --server, or set "+serverEnvVar))
	}
	return nil
}

func (in *invocation) runOnServer(s session) error {
	cfg, err := loadConfig(s.warn)
	if err != nil {
		return err
	}
	if err := cmp.Or(cfg.Check(), in.configure(cfg)); err != nil {
		return err
	}
	if in.submit.detach && (in.display.junit != "" || in.display.tree != "" || in.display.profile) {
		return exitWith(exitUsage, errors.New("--detach waits for no results; give --junit or --profile to `drover jobs watch`"))
	}
	dir := in.baseDir()
	revision := sync.OnceValue(func() string { return findRevision(s.ctx, dir) })
	go revision()
	c, err := in.submit.dial(s.warn)
	if err != nil {
		return err
	}
	defer c.Close()
	project, err := in.pack(s, cfg)
	if err != nil {
		return err
	}
	req := &controllerv1.SubmitRequest{
		Command: project.Command, RequestKey: in.submit.key, Revision: revision(),
		Interactive: !in.submit.detach && s.term.Interactive(), WaitForAnswers: durationpb.New(time.Duration(in.submit.answerWait)),
	}
	if in.submit.detach {
		job, err := c.Submit(s.ctx, req)
		if err == nil {
			s.term.Print([]byte(report.Safe(job.GetId()) + "\n"))
		}
		return err
	}
	return in.submitAndFollow(s, c, cfg, req, project)
}

func (in *invocation) submitAndFollow(s session, c *client.Client, cfg *config.Config, req *controllerv1.SubmitRequest, project packed) error {
	f, err := newFollower(s, c, in.display.reportOptions(cfg, s.warn))
	if err != nil {
		return err
	}
	job, err := c.Submit(s.ctx, req)
	if err != nil {
		return errors.Join(err, f.console.finish(0, nil))
	}
	f.id = job.GetId()
	s.term.PrintErr([]byte(report.Safe(fmt.Sprintf("job %s on %s", f.id, cmp.Or(job.GetUrl(), in.submit.address))) + "\n"))

	watching, stop := context.WithCancel(context.WithoutCancel(s.ctx))
	defer stop()
	defer context.AfterFunc(s.ctx, func() { f.cancelJob(watching, stop) })()
	code, err := f.follow(watching, 0)
	if err == nil {
		if err = downloadFetched(watching, c, f.id, project.placeFetched(s.warn), s.warn); err != nil {
			code, err = cmp.Or(code, exitFailure), fmt.Errorf("save the fetched files: %w", err)
		}
	}
	return f.console.finish(code, err)
}

// cancelJob passes an interruption on. A terminal that has merely gone away leaves the job running.
func (f *follower) cancelJob(watching context.Context, stop func()) {
	if errors.Is(context.Cause(f.ctx), terminal.ErrHungUp) {
		stop()
		return
	}
	time.AfterFunc(cancelTime, stop)
	if _, err := f.client.API.Cancel(watching, &controllerv1.CancelRequest{JobId: f.id}); err != nil && watching.Err() == nil {
		f.warn(fmt.Errorf("the job was not cancelled: %w", err))
		stop()
	}
}

// findRevision names the commit that a project's files come from, if anything says.
func findRevision(ctx context.Context, dir string) string {
	described, _ := exec.CommandContext(ctx, "git", "-C", dir, "describe", "--always", "--dirty", "--abbrev=64", "--exclude=*").Output()
	return cmp.Or(strings.TrimSpace(string(described)), os.Getenv("GITHUB_SHA"), os.Getenv("CI_COMMIT_SHA"))
}
