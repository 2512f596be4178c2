package cli

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/drover-project/drover/controller/client"
	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// approvalInterval is how often --apply looks whether its plan has been approved.
const approvalInterval = time.Second

// launching is one `drover launch`. Of an invocation it has only the server and the display.
type launching struct {
	invocation
	inputs inputFlags
	again  string
	apply  bool
}

func launchCommand() *cobra.Command {
	l := &launching{}
	cmd := &cobra.Command{
		Use:   "launch [PROJECT/JOB]",
		Short: "Run a saved job on the server, or list them",
		Long: `Run a job that a project declares in its drover.yml, at the commit that the server has.
Only its inputs can differ. With no job, list those that you may launch, with their inputs.
A job that needs approval makes a plan, which you apply once somebody else has approved it.`,
		Example: `  drover launch
  drover launch shop/restart -e reason='out of memory' -e targets=web1,web2
  drover launch --again 4fj2kq7zrm3a`,
		Args: cobra.MaximumNArgs(1),
		RunE: l.execute,
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	l.inputs.add(flags)
	flags.StringVar(&l.again, "again", "", "take the saved job and inputs of the job with this `ID`")
	flags.BoolVar(&l.apply, "apply", false, "if the job needs approval, wait for that, and apply its plan")
	l.submit.addOrLocalhost(flags)
	flags.BoolVar(&l.submit.detach, "detach", false, "print the job's id, and don't wait")
	flags.StringVar(&l.submit.key, "request-key", "", "make no second job if this `KEY` has made one")
	l.display.add(flags)
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "extra-vars" { // As Ansible spells -e.
			return "input"
		}
		return pflag.NormalizedName(name)
	})
	cmd.SetFlagErrorFunc(explainFixedFlag)
	return cmd
}

// explainFixedFlag says why launch lacks a flag that play has.
func explainFixedFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	play, _, _ := cmd.Root().Find([]string{"play"})
	name := unknown.GetSpecifiedName()
	if play.Flags().Lookup(name) == nil && (len(name) != 1 || play.Flags().ShorthandLookup(name) == nil) {
		return err
	}
	return fmt.Errorf("%w; only a saved job's inputs can differ at launch, and drover.yml fixes the rest. "+
		"To pick hosts, declare an input of the type hosts", err)
}

func (l *launching) execute(cmd *cobra.Command, args []string) error {
	req := &controllerv1.LaunchRequest{Again: l.again}
	if len(args) > 0 {
		req.SavedJob = args[0]
	}
	switch {
	case len(args) > 0 && l.again != "":
		return exitWith(exitUsage, errors.New("--again names the saved job; leave out one of them"))
	case l.apply && l.submit.detach:
		return exitWith(exitUsage, errors.New("--apply waits, and --detach doesn't; leave out one of them"))
	case len(args) == 0 && l.again == "" && (l.inputs.any() || l.submit.detach || cmd.Flags().Changed("again")):
		return exitWith(exitUsage, errors.New("say which saved job to launch; `drover launch` alone lists them"))
	}
	if err := l.display.check(); err != nil {
		return err
	}
	if len(args) == 0 && l.again == "" {
		return l.submit.call(l.list)(cmd, nil)
	}
	return l.launch(cmd, req)
}

// resumeLaunched continues a saved job, whose files and vault passwords are the server's.
func (r *resumption) resumeLaunched(cmd *cobra.Command) error {
	vault, submit := r.project.vaultFlags, r.submit
	named := slices.Concat(vault.ids, vault.passwordFiles, submit.paths, submit.env, submit.receive)
	if len(named) > 0 || vault.ask || submit.answerWait != 0 {
		return exitWith(exitUsage, errors.New("a saved job takes no vault password, --bundle, --send-env, --receive or --wait-for-answers"))
	}
	l := &launching{inputs: r.inputs}
	l.submit = r.submit
	l.display = r.display
	return l.launch(cmd, &controllerv1.LaunchRequest{Resume: &r.choices})
}

// launch makes a job, and follows it unless it is detached.
func (l *launching) launch(cmd *cobra.Command, req *controllerv1.LaunchRequest) (err error) {
	if l.submit.detach && (l.display.junit != "" || l.display.profile) {
		return exitWith(exitUsage, errors.New("--detach waits for no results; give --junit or --profile to `drover jobs watch`"))
	}
	req.RequestKey = l.submit.key
	req.Inputs, err = l.inputs.read()
	if err != nil {
		return err
	}
	return onTerminal(cmd.Context(), func(s session) error {
		c, err := l.submit.dial(s.warn)
		if err != nil {
			return err
		}
		defer c.Close()
		return l.launchOn(s, c, req)
	})
}

func (l *launching) launchOn(s session, c *client.Client, req *controllerv1.LaunchRequest) error {
	req.Interactive = !l.submit.detach && s.term.Interactive()
	if err := l.inputs.checkOneEach(s, c, req); err != nil {
		return err
	}
	if s.term.Interactive() {
		if err := askForInputs(s, c, req); err != nil {
			return err
		}
	}
	var job *controllerv1.Job
	err := l.startAndFollow(s, c, nil, func() (*controllerv1.Job, error) {
		launched, err := c.Launch(s.ctx, req)
		if warning := launched.GetWarning(); warning != "" {
			s.warn(errors.New(warning))
		}
		job = launched.GetJob()
		return job, err
	})
	if err != nil || l.submit.detach || job.GetKind() != "plan" {
		return err
	}
	return l.afterPlan(s, c, job)
}

// afterPlan shows the plan of a job that needs approval, and with --apply sees it through.
func (l *launching) afterPlan(s session, c *client.Client, job *controllerv1.Job) error {
	made, err := c.Plan(s.ctx, job.GetId())
	if err != nil {
		return err
	}
	digest := made.GetDigest()
	next := "To apply it then: drover apply " + digest
	if l.apply {
		next = "Waiting for that, to apply it."
	}
	l.display.printPlan(s, made, "Somebody else must approve it: drover approve "+digest, next)
	if !l.apply {
		return nil
	}
	for made.GetState() == store.PlanWaiting {
		select {
		case <-s.ctx.Done():
		case <-time.After(approvalInterval):
		}
		made, err = c.Plan(s.ctx, digest)
		if err != nil {
			return err
		}
	}
	return l.startAndFollow(s, c, nil, func() (*controllerv1.Job, error) {
		return c.Apply(s.ctx, &controllerv1.ApplyPlanRequest{Digest: digest, RequestKey: digest, Interactive: s.term.Interactive()})
	})
}
