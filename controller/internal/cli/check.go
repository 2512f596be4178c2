package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/lookups"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/check"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/ui/report"
	"github.com/drover-project/drover/internal/diag"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

type checkFlags struct {
	project projectFlags
	options engine.Options
	output  string
	all     bool
}

func checkCommand() *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check PLAYBOOK|ROLE...",
		Short: "Find every error in playbooks, and say what is native, bridged or unsupported",
		Long: `Read playbooks or role folders with their includes, variables and templates, and report
all errors at once. No host is touched and no Python plugin is run.

The exit status is 4 if there is an error, and 0 if there are only warnings.`,
		Example: "  drover check site.yml\n  drover check roles/* --output json",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			if f.output != "text" && f.output != "json" {
				return exitWith(exitUsage, fmt.Errorf("--output is text or json, not %q", f.output))
			}
			found, err := f.check(cmd.Context(), paths)
			if err != nil {
				return err
			}
			if err := f.print(cmd, found); err != nil || len(found.Errors) == 0 {
				return err
			}
			return exitWith(engine.ExitBadPlaybook, nil)
		},
	}
	flags := cmd.Flags()
	f.project.add(flags)
	flags.StringArrayVarP(&f.options.ExtraVars, "extra-vars", "e", nil, "set `VARIABLES`: KEY=VALUE, YAML, JSON or @FILE")
	flags.StringVar(&f.output, "output", "text", "the `FORMAT`: text or json")
	flags.BoolVar(&f.all, "all", false, "list the native modules and plugins too")
	return cmd
}

func (f *checkFlags) check(ctx context.Context, paths []string) (*check.Report, error) {
	c := &check.Checker{}
	p, err := f.project.open(ctx, c.Warn)
	if err != nil {
		return nil, err
	}
	e, err := engine.New(ctx, f.options, engineDeps(p.Project, func(event *eventsv1.Event) {
		if notice := event.GetNotice(); notice.GetLevel() == eventsv1.Level_LEVEL_WARNING {
			c.Warn(errors.New(notice.GetText()))
		}
	}))
	if err != nil {
		return nil, err
	}
	defer e.Close()
	p.Inventory.UseVarsPlugins(nil) // A check runs none of the project's code.
	c.Loader, c.Files, c.Native = e.Loader, p.Files, jinja.NewEnv(lookups.New(lookups.Deps{Files: p.Files, Config: p.Config}).Plugins())
	e.Loader.WarnTo(func(pos diag.Pos, message string) { c.Warn(diag.Errorf(pos, "%s", message)) })
	var (
		books     []*playbook.Playbook
		variables []*value.Dict
	)
	for _, path := range paths {
		load := e.Loader.Load
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			load = e.Loader.LoadRole
		}
		book, err := load(path)
		if c.Error(err); book == nil {
			continue
		}
		books = append(books, book)
		for _, host := range p.Inventory.Hosts() {
			layers, err := p.Inventory.Layers(host, book.Dir)
			c.Error(err)
			for _, layer := range layers {
				variables = append(variables, layer.Vars)
			}
		}
	}
	if err := checkRelays(ctx, c, e, p.Inventory); err != nil {
		return nil, err
	}
	return c.Check(books, variables), nil
}

func (f *checkFlags) print(cmd *cobra.Command, found *check.Report) error {
	out := cmd.OutOrStdout()
	if f.output == "json" {
		text, err := json.Marshal(found)
		if err == nil {
			_, err = fmt.Fprintf(out, "%s\n", report.InertJSON(text))
		}
		return err
	}
	for _, problem := range found.Warnings {
		report.PrintWarning(cmd.ErrOrStderr(), problem.Err())
	}
	for _, problem := range found.Errors {
		report.PrintError(cmd.ErrOrStderr(), problem.Err())
	}
	cwd, _ := os.Getwd() // Without it, paths stay whole.
	return found.WriteSummary(out, f.all, func(text string) string { return report.Safe(strings.TrimPrefix(text, cwd+"/")) })
}
