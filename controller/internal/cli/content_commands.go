package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/controller/internal/project/moduledoc"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/plugins/spec"
)

func contentCommands() []*cobra.Command {
	return []*cobra.Command{checkCommand(), explainCommand(), docCommand()}
}

func docCommand() *cobra.Command {
	var markdown bool
	cmd := &cobra.Command{
		Use:     "doc [MODULE]",
		Short:   "Describe a native module, or list them all",
		Example: "  drover doc\n  drover doc lineinfile",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			text := moduledoc.Index()
			switch {
			case len(args) > 0:
				module, ok := spec.Lookup(args[0])
				if !ok {
					return undocumented(args[0])
				}
				text = moduledoc.Text(module)
			case markdown:
				text = moduledoc.Markdown()
			}
			_, err := fmt.Fprint(cmd.OutOrStdout(), text)
			return err
		},
	}
	cmd.Flags().BoolVar(&markdown, "markdown", false, "with no MODULE, describe them all as one Markdown page")
	return cmd
}

func undocumented(name string) error {
	if slices.Contains(playbook.NativeNames(), name) {
		return diag.Errorf(diag.Pos{}, "%s is part of the playbook language, and has no page of its own", name).
			WithHint("it takes Ansible's parameters: see ansible-doc %s", name)
	}
	err := diag.Errorf(diag.Pos{}, "no native module is called %s", name)
	if err.Hint = diag.DidYouMean(name, playbook.NativeNames()); err.Hint == "" {
		err.Hint = "drover doc lists the native ones, and ansible-doc describes the rest"
	}
	return err
}
