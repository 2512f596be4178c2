package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/lookups"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/check"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/project/saved"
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
	strict  bool
}

func checkCommand() *cobra.Command {
	var f checkFlags
	cmd := &cobra.Command{
		Use:   "check PLAYBOOK|ROLE|drover.yml...",
		Short: "Find every error in playbooks, and say what is native, bridged or unsupported",
		Long: `Read playbooks or role folders with their includes, variables and templates, and report
all errors at once. No host is touched and no Python plugin is run.
A drover.yml is checked with the playbooks of its saved jobs, and is the default where there is one.

The exit status is 4 if there is an error or anything unsupported. Warnings count only with --strict.`,
		Example: "  drover check site.yml\n  drover check roles/* --output json",
		Args: func(cmd *cobra.Command, paths []string) error {
			if saved.IsFile(saved.FileName) {
				return nil
			}
			return cobra.MinimumNArgs(1)(cmd, paths)
		},
		RunE: func(cmd *cobra.Command, paths []string) error {
			if len(paths) == 0 {
				paths = []string{saved.FileName}
			}
			if !slices.Contains([]string{"text", "json", "sarif"}, f.output) {
				return exitWith(exitUsage, fmt.Errorf("--output is text, json or sarif, not %q", f.output))
			}
			found, err := f.check(cmd.Context(), paths)
			if err != nil {
				return err
			}
			if err := f.print(cmd, found); err != nil || found.Passes(f.strict) {
				return err
			}
			return exitWith(engine.ExitBadPlaybook, nil)
		},
	}
	flags := cmd.Flags()
	f.project.add(flags)
	flags.StringArrayVarP(&f.options.ExtraVars, "extra-vars", "e", nil, "set `VARIABLES`: KEY=VALUE, YAML, JSON or @FILE")
	flags.StringVar(&f.output, "output", "text", "the `FORMAT`: text, json or sarif")
	flags.BoolVar(&f.all, "all", false, "list the native modules and plugins too, and fold no repeats")
	flags.BoolVar(&f.strict, "strict", false, "fail on warnings too")
	return cmd
}

func (f *checkFlags) check(ctx context.Context, paths []string) (*check.Report, error) {
	c := &check.Checker{}
	p, err := f.project.open(ctx, c.Warn, f.options.ExtraVars...)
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
	c.AllowBrokenConditionals = p.Config.AllowBrokenConditionals
	e.Loader.WarnTo(func(pos diag.Pos, message string) { c.Warn(diag.Errorf(pos, "%s", message)) })
	var (
		books     []*playbook.Playbook
		variables []*value.Dict
		seen      = map[*value.Dict]bool{} // Hosts share the layers of their groups.
	)
	for _, path := range checkSavedJobs(ctx, c, p.Config, paths) {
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
				if !seen[layer.Vars] {
					seen[layer.Vars] = true
					variables = append(variables, layer.Files()...)
				}
			}
		}
	}
	extra, err := engine.ExtraVars(p.Files, f.options.ExtraVars)
	if err != nil {
		return nil, err
	}
	for _, layer := range extra {
		variables = append(variables, layer.Vars)
	}
	if err := checkRelays(ctx, c, e, p.Inventory); err != nil {
		return nil, err
	}
	return c.Check(books, variables), nil
}

func (f *checkFlags) print(cmd *cobra.Command, found *check.Report) error {
	out := cmd.OutOrStdout()
	cwd, _ := os.Getwd() // Without it, paths stay whole.
	if f.output != "text" {
		document := any(found)
		if f.output == "sarif" {
			document = found.SARIF(cwd)
		}
		text, err := json.Marshal(document)
		if err == nil {
			_, err = fmt.Fprintf(out, "%s\n", report.InertJSON(text))
		}
		return err
	}
	show := func(text string) string { return report.Safe(strings.TrimPrefix(text, cwd+"/")) }
	f.printProblems(cmd.ErrOrStderr(), found.Warnings, report.PrintWarning, show)
	f.printProblems(cmd.ErrOrStderr(), found.Errors, report.PrintError, show)
	return found.WriteSummary(out, f.all, show)
}

// printProblems prints the first of each kind of problem in full, and says where the next few are.
func (f *checkFlags) printProblems(w io.Writer, problems []check.Problem, printOne func(io.Writer, error), show func(string) string) {
	const maxPlaces = 5
	groups := check.Fold(problems)
	if f.all {
		groups = slices.Collect(slices.Chunk(problems, 1))
	}
	for _, group := range groups {
		printOne(w, group[0].Err())
		repeats := group[1:]
		var places []string
		for _, problem := range repeats[:min(len(repeats), maxPlaces)] {
			places = append(places, show(diag.Pos(problem.Place).String()))
		}
		if len(repeats) > maxPlaces {
			places = append(places, "... (--all lists them)")
		}
		if len(repeats) > 0 {
			fmt.Fprintf(w, "  and %d more like it, at %s\n", len(repeats), strings.Join(places, ", "))
		}
	}
}
