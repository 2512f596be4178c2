package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/ui/report"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

func explainCommand() *cobra.Command {
	var flags projectFlags
	var options engine.Options
	cmd := &cobra.Command{
		Use:   "explain HOST VARIABLE [PLAYBOOK...]",
		Short: "Show a variable's value for a host, and each place that sets it",
		Long: "Show a variable's value for a host, and each file and line that sets it, the one that wins first.\n" +
			"With playbooks, their plays, roles and tasks count too. No host is touched, so facts come only\n" +
			"from the fact cache, and what tasks set as they run is not seen.",
		Example: "  drover explain web1 http_port -i hosts.ini site.yml",
		Args:    cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			options.Playbooks = args[2:]
			p, err := flags.open(cmd.Context(), warnOnStderr, options.ExtraVars...)
			if err != nil {
				return err
			}
			// Warnings about the playbooks are for `drover check` to give.
			deps := engineDeps(p.Project, func(*eventsv1.Event) {})
			e, err := engine.New(cmd.Context(), options, deps)
			if err != nil {
				return err
			}
			defer e.Close()
			dir, err := os.Getwd()
			if err != nil {
				return err
			}
			explanations, err := e.Explain(cmd.Context(), args[0], args[1], dir)
			if err != nil {
				return err
			}
			set := false
			for _, x := range explanations {
				set = set || len(x.Setters) > 0
				printExplanation(cmd.OutOrStdout(), args[1], x)
			}
			if !set {
				return exitWith(1, nil)
			}
			return nil
		},
	}
	flags.add(cmd.Flags())
	cmd.Flags().StringArrayVarP(&options.ExtraVars, "extra-vars", "e", nil, "more variables, as key=value, YAML, JSON or @FILE")
	return cmd
}

func printExplanation(w io.Writer, name string, x engine.Explanation) {
	line := func(format string, args ...any) { fmt.Fprintln(w, report.Safe(fmt.Sprintf(format, args...))) }
	if x.Task != nil {
		line("In the play %q, from the task %q on:", value.Str(x.Play.Title()), x.Task.Label(value.Str(x.Task.Title())))
	}
	switch {
	case len(x.Setters) == 0:
		line("%s is not set", name)
	case x.Err != nil:
		line("%s can't be rendered yet: %v", name, x.Err)
	default:
		line("%s = %s", name, asWritten(x.Value))
	}
	for i, layer := range x.Setters {
		place := layer.Label
		if pos, _ := layer.Vars.Where(name); pos.File != "" {
			place = fmt.Sprintf("%s (%s)", pos, layer.Label)
		}
		line("  %d. %s: %s", i+1, place, asWritten(layer.Vars.Value(name)))
	}
}

func asWritten(v value.Value) string {
	if _, vaulted := v.(value.Deferred); vaulted {
		return "(encrypted)"
	}
	if text, err := (value.JSON{}).Append(nil, v); err == nil {
		return string(text)
	}
	return value.Repr(v)
}
