package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/lang/yaml"
	"github.com/drover-project/drover/controller/internal/project/inventory/listing"
	"github.com/drover-project/drover/controller/internal/run/engine"
	"github.com/drover-project/drover/controller/internal/ui/report"
)

func inventoryCommands() []*cobra.Command {
	return []*cobra.Command{inventoryCommand(), vaultCommand()}
}

type inventoryFlags struct {
	projectFlags
	list, graph, vars, asYAML, asTOML, export, flushCache bool
	extraVars                                             []string
	host, output, playbookDir                             string
}

func inventoryCommand() *cobra.Command {
	var f inventoryFlags
	cmd := &cobra.Command{
		Use:   "inventory (--list | --graph [GROUP] | --host HOST)",
		Short: "Show the hosts, their groups and their variables",
		Example: `  drover inventory -i hosts.ini --graph
  drover inventory -i production --host web1 --yaml`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, append(args, "all")[0]) },
	}
	flags := cmd.Flags()
	f.add(flags)
	addUnusedVerbose(flags)
	flags.BoolVar(&f.flushCache, "flush-cache", false, "clear the hosts' cached facts")
	flags.BoolVar(&f.list, "list", false, "print all groups and hosts, as an inventory script does")
	flags.BoolVar(&f.graph, "graph", false, "draw the tree of groups and hosts")
	flags.StringVar(&f.host, "host", "", "print the variables of one `HOST`")
	flags.BoolVar(&f.vars, "vars", false, "add variables to --graph")
	flags.BoolVarP(&f.asYAML, "yaml", "y", false, "print YAML, not JSON")
	flags.BoolVar(&f.asTOML, "toml", false, "print TOML, not JSON")
	flags.StringArrayVarP(&f.extraVars, "extra-vars", "e", nil, "set `VARIABLES`: KEY=VALUE, YAML, JSON or @FILE")
	flags.BoolVar(&f.export, "export", false, "keep variables on their groups, for a result that is meant to be read back")
	flags.StringVar(&f.output, "output", "", "write to `FILE`")
	flags.StringVar(&f.playbookDir, "playbook-dir", "", "also read group_vars and host_vars in `DIR` (default: the current folder)")
	cmd.MarkFlagsOneRequired("list", "graph", "host")
	cmd.MarkFlagsMutuallyExclusive("list", "graph", "host")
	cmd.MarkFlagsMutuallyExclusive("yaml", "toml")
	return cmd
}

func (f *inventoryFlags) run(cmd *cobra.Command, group string) error {
	if !f.graph && group != "all" {
		return exitWith(exitUsage, fmt.Errorf("only --graph takes a group; to list part of the inventory, use --limit %s", group))
	}
	if !f.list && f.limit != "" {
		warnOnStderr(errors.New("--limit applies only to --list"))
		f.limitFlag.Changed = false
	}
	p, err := f.open(cmd.Context(), warnOnStderr, f.extraVars...)
	if err != nil {
		return err
	}
	if f.playbookDir == "" {
		f.playbookDir = p.Config.PlaybookDir
	}
	dir, err := filepath.Abs(f.playbookDir)
	if err != nil {
		return err
	}
	python := p.NewBridge()
	defer python.Close()
	if f.playbookDir != "" {
		python.Content.AddDir(dir)
	}
	if f.flushCache {
		if err := engine.FlushFacts(cmd.Context(), python, p.Inventory); err != nil {
			return err
		}
	}
	p.Inventory.UseVarsPlugins(python.VarsPlugins(cmd.Context()))
	lister := listing.Lister{Inventory: p.Inventory, PlaybookDir: dir, Export: f.export || p.Config.InventoryExport}
	extra, err := engine.ExtraVars(p.Files, f.extraVars)
	if err != nil {
		return err
	}
	for _, layer := range extra {
		lister.Extra = append(lister.Extra, layer.Vars)
	}
	text, err := f.render(lister, group)
	if err != nil {
		return err
	}
	if f.output != "" {
		return writePrivate(f.output, text) // It may hold what a vault held.
	}
	_, err = os.Stdout.Write(text)
	return err
}

func (f *inventoryFlags) render(l listing.Lister, group string) ([]byte, error) {
	var document *value.Dict
	var err error
	switch {
	case f.graph:
		graph, err := l.Graph(group, f.vars, report.Safe)
		return []byte(graph), err
	case !f.list:
		document, err = l.Host(f.host)
	case f.asYAML:
		document, err = l.Tree()
	case f.asTOML:
		document, err = l.Tables()
	default:
		document, err = l.List()
	}
	if err != nil {
		return nil, err
	}
	if f.asTOML {
		return listing.TOML(document)
	}
	if f.asYAML {
		text, err := yaml.Dump(listing.ForYAML(document), yaml.DumpOptions{SortKeys: true, MarkUnsafe: true})
		return []byte(text), err
	}
	text, err := value.JSON{Pretty: true, Indent: "    ", SortKeys: true}.Append(nil, listing.ForJSON(document))
	return append(text, '\n'), err
}
