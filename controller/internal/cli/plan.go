package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/drover-project/drover/controller/client"
	"github.com/drover-project/drover/controller/internal/hosts/dial"
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/job"
	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/controller/internal/job/submission"
	"github.com/drover-project/drover/controller/internal/plan"
	"github.com/drover-project/drover/controller/internal/project"
	"github.com/drover-project/drover/controller/internal/run"
	"github.com/drover-project/drover/controller/internal/run/emit"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/controller/internal/ui/report"
	"github.com/drover-project/drover/internal/sys/sealed"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// planning is one `drover plan`.
type planning struct {
	invocation
	out           string
	life          lifeFlag
	otherApprover bool
}

func planCommand() *cobra.Command {
	p := &planning{life: lifeFlag(plan.DefaultLife)}
	cmd := playCommand(&p.invocation)
	cmd.Use = "plan PLAYBOOK... -o FILE"
	cmd.Short = "Show what playbooks would change, and save that for apply"
	cmd.Long = `Show what playbooks would change, and save the project, inputs and hosts for 'drover apply'.
It takes the flags of play, and changes nothing on a host.`
	cmd.Example = `  drover plan -i inventory site.yml -o site.plan
  drover apply site.plan`
	cmd.RunE = p.execute
	flags := cmd.Flags()
	flags.StringVarP(&p.out, "plan-file", "o", "", "save the plan in this `FILE`; with --server, only its digest")
	flags.Var(&p.life, "expires", "let the plan be applied for this `TIME`, of up to 6d")
	flags.BoolVar(&p.otherApprover, "other-approver", false, "with --server: let only someone else approve the plan")
	return cmd
}

func (p *planning) execute(cmd *cobra.Command, args []string) error {
	if p.inspects() {
		return p.invocation.execute(cmd, args)
	}
	p.spec.Planning = &controllerv1.Planning{Life: durationpb.New(time.Duration(p.life)), OtherApprover: p.otherApprover}
	p.display.planning = true
	local := p.submit.address == ""
	err := plan.Check(&p.spec)
	switch {
	case local && p.out == "":
		err = errors.New("say where to save the plan, with -o FILE")
	case local && p.otherApprover:
		err = errors.New("--other-approver needs a server; give --server, or set " + serverEnvVar)
	case p.submit.detach:
		err = errors.New("--detach would not wait for the plan; leave it out")
	}
	if err != nil {
		return exitWith(exitUsage, err)
	}
	if err := cmp.Or(p.submit.checkLocal(), p.completeSpec(), p.checkOut()); err != nil {
		return err
	}
	p.takePipedPasswords(cmd.Context())
	p.submit.private = []string{p.out}
	if local {
		return onTerminal(cmd.Context(), p.planHere)
	}
	p.submit.succeeded = p.showServerPlan
	return onTerminal(cmd.Context(), p.runOnServer)
}

// checkOut keeps a slip such as -o site.yml from replacing a file that is no plan.
func (p *planning) checkOut() error {
	if info, _ := os.Stat(p.out); info == nil || info.Mode().IsRegular() && info.Size() == 0 {
		_, err := os.Stat(filepath.Dir(p.out))
		return err
	}
	if !plan.IsFile(p.out) {
		return fmt.Errorf("%s is not a plan, so it is not replaced; give -o another name", p.out)
	}
	return nil
}

func (p *planning) planHere(s session) error {
	cfg, err := p.readSettings(s)
	if err != nil {
		return err
	}
	key, err := sealed.HomeKey(home.Dir())
	if err != nil {
		return err
	}
	spec := &p.spec
	if _, err := p.pack(cfg); err != nil {
		return err
	}
	content := bundle.Content(spec.GetFiles())
	defer content.Close()
	folder := plan.NewFolder()
	return p.runInCopy(s, folder, spec, content, func(planned *controllerv1.Planned) error {
		digest, err := plan.Digest(folder, spec, planned)
		if err != nil {
			return err
		}
		now := time.Now()
		made := &controllerv1.Plan{
			Digest: digest, Title: spec.GetTitle(), Review: planned.GetReview(),
			Created: timestamppb.New(now), Expires: timestamppb.New(now.Add(plan.Life(spec))),
		}
		plan.ToApply(spec, planned)
		if err := plan.Save(p.out, key, folder, made, spec); err != nil {
			return fmt.Errorf("save the plan: %w", err)
		}
		p.display.printPlan(s, made, "To apply it: drover apply "+p.out)
		return nil
	})
}

func (p *planning) showServerPlan(s session, c *client.Client, jobID string) error {
	made, err := c.Plan(s.ctx, jobID)
	if err != nil {
		return err
	}
	digest := made.GetDigest()
	p.display.printPlan(s, made, "To approve it: drover approve "+digest, "To apply it then: drover apply "+cmp.Or(p.out, digest))
	if p.out == "" {
		return nil
	}
	return plan.SaveReference(p.out, p.submit.address, digest)
}

func (f *displayFlags) printPlan(s session, p *controllerv1.Plan, next ...string) {
	if f.output == "json" {
		line := report.AppendJSON([]byte(`{"plan":`), p.ProtoReflect())
		s.term.Print(report.InertJSON(append(line, "}\n"...)))
		return
	}
	s.term.Print(report.Plan(p, report.UseColor(os.Stdout)))
	for _, line := range next {
		s.term.Print([]byte(report.Safe(line) + "\n"))
	}
}

// runInCopy runs a packed spec on this machine, in a copy of its files. keep gets the plan, if it makes one.
func (in *invocation) runInCopy(s session, folder string, spec *run.Spec, content io.Reader, keep func(*controllerv1.Planned) error) error {
	homeDir, homeErr := filepath.Abs(home.Dir())
	temp, tempErr := filepath.EvalSymlinks(os.TempDir())
	if err := cmp.Or(homeErr, tempErr, in.anchorPaths()); err != nil {
		return err
	}
	known, err := home.Open(homeDir)
	if err != nil {
		return err
	}
	local, err := job.EnterLocal(filepath.Join(temp, folder), spec, content)
	if err != nil {
		return err
	}
	defer local.Remove() //nolint:errcheck // It is a private folder among the temporary files.
	cfg := local.Config
	cfg.LogPath = local.OnClient(cfg.LogPath)
	cfg.BecomePasswordFile = local.OnClient(cfg.BecomePasswordFile)
	if err := in.configureSudo(s.ctx, cfg); err != nil {
		return err
	}
	options := in.display.reportOptions(cfg, s.warn)
	options.Asking = s.term.Interactive
	console, err := openConsole(s, options)
	if err != nil {
		return err
	}
	var tails emit.Tails
	console.peekOnKey(s, func(_ context.Context, hosts []string) ([]*eventsv1.Tail, error) { return tails.Peek(hosts), nil })
	code, planned, err := local.Run(s.ctx, run.Runtime{
		Known:   project.KnownHosts{KnownHosts: known, Lab: known.IsLab()},
		Connect: func(dir string) (remote.Fleet, func()) { return openFleet(dial.NewNetwork(known), dir, true, s.warn) },
		Warn:    s.warn,
		Deps:    engine.Deps{Prompter: console, Events: console.Emit, Tails: &tails, Reveal: true},
	})
	if err := errors.Join(err, local.Leave()); err != nil {
		return console.finish(code, err)
	}
	if planned != nil && code == 0 {
		err = keep(planned)
	}
	return console.finish(code, errors.Join(err, submission.Of(spec).Take(local.Changes)))
}

// anchorPaths keeps the files that flags name from moving with the working folder.
func (in *invocation) anchorPaths() error {
	for _, name := range []string{"junit", "become-password-file", "become-pass-file"} {
		flag := in.flags.Lookup(name).Value
		if flag.String() == "" || flag.String() == "-" {
			continue
		}
		path, err := filepath.Abs(flag.String())
		if err := cmp.Or(err, flag.Set(path)); err != nil {
			return err
		}
	}
	return nil
}
