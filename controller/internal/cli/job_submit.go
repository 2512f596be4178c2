package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/pflag"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/drover-project/drover/controller/client"
	"github.com/drover-project/drover/controller/internal/job/submission"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/run"
	"github.com/drover-project/drover/controller/internal/ui/report"
	"github.com/drover-project/drover/controller/internal/ui/terminal"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// cancelTime is how long an interrupted client waits to see its job stop.
const cancelTime = 20 * time.Second

// submitFlags are those of a run that goes through a server.
type submitFlags struct {
	serverFlag
	detach              bool
	answerWait          lifeFlag
	key                 string
	paths, env, receive []string

	// private are more files that must not travel, and succeeded, if set, follows a job that has.
	private   []string
	succeeded func(s session, c *client.Client, jobID string) error
}

func (f *submitFlags) add(flags *pflag.FlagSet) {
	f.serverFlag.add(flags, "run as a job of the server at this `ADDRESS` (default $"+serverEnvVar+")")
	flags.BoolVar(&f.detach, "detach", false, "with --server: print the job's id, and don't wait")
	flags.Var(&f.answerWait, "wait-for-answers", "with --server: keep each prompt open for this `TIME`, for 'drover jobs answer'")
	flags.StringArrayVar(&f.paths, "bundle", nil, "with --server: also send this `PATH`, from outside the project")
	flags.StringArrayVar(&f.receive, "receive", nil, "with --server: let the job write at this `PATH`, which is hidden or outside the project")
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
	run.PaceCollection(0)
	cfg, err := in.readSettings(s)
	if err != nil {
		return err
	}
	if in.submit.detach && (in.display.junit != "" || in.display.tree != "" || in.display.profile || in.display.group) {
		return exitWith(exitUsage, errors.New("--detach waits for no results; give --junit or --profile to `drover jobs watch`"))
	}
	dir := run.BaseDir(&in.spec, cfg)
	revision := sync.OnceValue(func() string { return submission.Revision(s.ctx, dir) })
	go revision()
	c, err := in.submit.dial(s.warn)
	if err != nil {
		return err
	}
	defer c.Close()
	in.spec.DropStreamedOutput = in.display.adHoc && in.display.output == "text" && in.display.tree == "" && !in.display.oneLine && !in.display.group
	in.spec.Detached = in.submit.detach
	packed, err := in.pack(cfg)
	if err != nil {
		return err
	}
	req := &controllerv1.SubmitRequest{
		Spec: &in.spec, RequestKey: in.submit.key, Revision: revision(),
		Interactive: !in.submit.detach && s.term.Interactive(), WaitForAnswers: durationpb.New(time.Duration(in.submit.answerWait)),
	}
	if in.submit.detach {
		job, err := packed.Submit(s.ctx, c, req)
		if err == nil {
			s.term.Print([]byte(report.Safe(job.GetId()) + "\n"))
		}
		return err
	}
	return in.submitAndFollow(s, c, cfg, func() (*controllerv1.Job, error) { return packed.Submit(s.ctx, c, req) }, packed)
}

func (in *invocation) pack(cfg *config.Config) (*submission.Packed, error) {
	return submission.Pack(&in.spec, cfg, submission.Options{
		Paths: in.submit.paths, Env: in.submit.env, Receive: in.submit.receive, Private: in.privatePaths(cfg),
		Recall: in.submit.address != "",
	})
}

// privatePaths lists the files that the flags name and that must not travel, even if they lie in the project.
func (in *invocation) privatePaths(cfg *config.Config) []string {
	paths := append([]string{in.display.junit}, in.submit.private...)
	for _, identity := range in.project.identities(cfg) {
		_, file, _ := strings.Cut(identity, "@")
		paths = append(paths, identity, file)
	}
	for _, name := range secretFileFlags() {
		paths = append(paths, in.flags.Lookup(name).Value.String())
	}
	return paths
}

// startAndFollow is for a job whose files are on the server already.
func (in *invocation) startAndFollow(s session, c *client.Client, packed *submission.Packed, start func() (*controllerv1.Job, error)) error {
	if in.submit.detach {
		job, err := start()
		if err == nil {
			s.term.Print([]byte(report.Safe(job.GetId()) + "\n"))
		}
		return err
	}
	cfg, err := config.Load(os.Environ(), "/") // For the display. The folder's ansible.cfg has no say.
	if err != nil {
		return err
	}
	return in.submitAndFollow(s, c, cfg, start, packed)
}

func (in *invocation) submitAndFollow(s session, c *client.Client, cfg *config.Config, submit func() (*controllerv1.Job, error), packed *submission.Packed) error {
	options := in.display.reportOptions(cfg, s.warn)
	options.Check = in.spec.GetCheck()
	options.Server = in.submit.address
	f, err := newFollower(s, c, options)
	if err != nil {
		return err
	}
	job, err := submit()
	if err != nil {
		return errors.Join(err, f.console.finish(0, nil))
	}
	f.id = job.GetId()
	s.term.PrintErr([]byte(report.Safe(fmt.Sprintf("job %s on %s", f.id, cmp.Or(job.GetUrl(), in.submit.address))) + "\n"))

	watching, stop := context.WithCancel(context.WithoutCancel(s.ctx))
	defer stop()
	defer context.AfterFunc(s.ctx, func() { f.cancelJob(watching, stop) })()
	var results *submission.Results
	if job.GetSavedJob() == nil { // That one runs in the server's own copy.
		results = packed.Expect(watching, c, f.id)
		defer results.Close()
	}
	code, err := f.follow(watching, 0)
	if err == nil && results != nil {
		if err = results.Take(watching); err != nil {
			code, err = cmp.Or(code, exitFailure), fmt.Errorf("save the job's files: %w", err)
		}
	}
	if code == 0 && err == nil && in.submit.succeeded != nil {
		err = in.submit.succeeded(s, c, f.id)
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
