package cli

import (
	"cmp"
	"errors"
	"os"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/controller/internal/job/submission"
	"github.com/drover-project/drover/controller/internal/plan"
	"github.com/drover-project/drover/controller/internal/run"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/internal/sys/sealed"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// applying is one `drover apply`. Of an invocation it has only what can't change the work.
type applying struct {
	invocation
	show bool
}

func applyCommand() *cobra.Command {
	a := &applying{}
	cmd := &cobra.Command{
		Use:   "apply FILE|DIGEST",
		Short: "Run a plan, and nothing else",
		Long: `Run the project, inputs and hosts that 'drover plan' saved, whatever the folder holds now.
A task is refused if its host is no longer as the plan saw it. A server's plan must be approved first, and is applied once.`,
		Example: `  drover apply site.plan
  drover apply site.plan --show`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := a.display.check(); err != nil {
				return err
			}
			return onTerminal(cmd.Context(), func(s session) error { return a.execute(s, args[0]) })
		},
	}
	flags := cmd.Flags()
	a.flags = flags
	flags.BoolVar(&a.show, "show", false, "only show the plan")
	flags.BoolVarP(&a.spec.Diff, "diff", "D", false, "show how files change")
	flags.BoolVarP(&a.askBecomePass, "ask-become-pass", "K", false, "ask for the sudo password of this machine, if a task on it needs one")
	flags.String("become-password-file", "", "read that password from this `FILE`")
	addAlias(flags, "become-pass-file", "become-password-file")
	a.display.add(flags)
	a.submit.serverFlag.add(flags, "the `ADDRESS` of the server that keeps the plan (default: $"+serverEnvVar+", or the one in the file)")
	flags.BoolVar(&a.submit.detach, "detach", false, "with a server: print the job's id, and don't wait")
	flags.StringVar(&a.submit.key, "request-key", "", "with a server: follow the job that this `KEY` has made, if there is one")
	return cmd
}

// openPlan takes the name of a plan's file, or a digest. file is nil for a plan on a server.
func openPlan(name string, server *serverFlag) (digest string, file *plan.File, err error) {
	if regexp.MustCompile(`^[0-9a-f]{64}$`).MatchString(name) {
		digest = name
	} else if file, err = plan.Open(name); err != nil || file.Server == "" {
		return "", file, err
	} else {
		defer file.Close()
		digest = file.Digest
		server.address = cmp.Or(server.address, file.Server)
	}
	if server.address == "" {
		return "", nil, exitWith(exitUsage, errors.New("a digest names a plan on a server; give --server, or set "+serverEnvVar))
	}
	return digest, nil, nil
}

func (a *applying) execute(s session, name string) error {
	digest, file, err := openPlan(name, &a.submit.serverFlag)
	if err != nil {
		return err
	}
	if file == nil {
		return a.onServer(s, digest)
	}
	defer file.Close()
	if a.submit.address != "" && !a.show {
		return exitWith(exitUsage, errors.New(name+" was made without a server, so no server can apply it; plan again with --server, or give --server ''"))
	}
	if err := a.submit.checkLocal(); err != nil {
		return err
	}
	key, err := sealed.HomeKey(home.Dir())
	if err != nil {
		return err
	}
	made, spec, content, err := file.Unseal(key)
	switch {
	case err != nil:
		return err
	case a.show:
		a.display.printPlan(s, made)
		return nil
	case time.Now().After(made.GetExpires().AsTime()):
		return plan.Expired(made.GetExpires())
	}
	spec.Diff = spec.GetDiff() || a.spec.GetDiff()
	spec.Verbosity = uint32(a.display.verbosity)
	spec.AllValues = a.display.output == "json"
	return a.runInCopy(s, file.Folder, spec, content, nil)
}

func (a *applying) onServer(s session, digest string) error {
	c, err := a.submit.dial(s.warn)
	if err != nil {
		return err
	}
	defer c.Close()
	if a.show {
		found, err := c.Plan(s.ctx, digest)
		if err == nil {
			a.display.printPlan(s, found)
		}
		return err
	}
	cwd, err := os.Getwd()
	if err != nil {
		return err
	}
	submit := func() (*controllerv1.Job, error) {
		return c.Apply(s.ctx, &controllerv1.ApplyPlanRequest{
			Digest: digest, RequestKey: a.submit.key, Interactive: !a.submit.detach && s.term.Interactive(), Detached: a.submit.detach,
			Diff: a.spec.GetDiff(), Verbosity: uint32(a.display.verbosity), AllValues: a.display.output == "json",
		})
	}
	return a.startAndFollow(s, c, submission.Of(&run.Spec{ReceiveDirs: [][]byte{[]byte(cwd), []byte(os.TempDir())}}), submit)
}

func approveCommand() *cobra.Command {
	var server serverFlag
	cmd := &cobra.Command{
		Use:   "approve DIGEST|FILE",
		Short: "Approve a server's plan, so that it can be applied once",
		Example: `  drover apply --show "$digest"
  drover approve "$digest"`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return onTerminal(cmd.Context(), func(s session) error { return approve(s, &server, args[0]) })
		},
	}
	server.add(cmd.Flags(), "the `ADDRESS` of the server that keeps the plan (default: $"+serverEnvVar+", or the one in the file)")
	return cmd
}

func approve(s session, server *serverFlag, name string) error {
	digest, file, err := openPlan(name, server)
	if err != nil {
		return err
	}
	if file != nil {
		return errors.Join(errors.New(name+" was made without a server, and needs no approval"), file.Close())
	}
	c, err := server.dial(s.warn)
	if err != nil {
		return err
	}
	defer c.Close()
	approved, err := c.Approve(s.ctx, digest)
	if err == nil {
		(&displayFlags{}).printPlan(s, approved)
	}
	return err
}
