package project

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/inventory"
	"github.com/drover-project/drover/internal/diag"
)

// loadInventory never lets the enrolled hosts stand in for an inventory that was named, whatever is wrong with that.
func (p *Project) loadInventory(ctx context.Context, options Options) (*inventory.Inventory, error) {
	load := func(sources []string, enrolled bool) (*inventory.Inventory, error) {
		return inventory.Load(ctx, inventory.Options{
			Sources: sources, Enrolled: enrolled, Known: options.Known.KnownHosts,
			Config: p.Config, Loader: p.Files, Plugin: p.runInventoryPlugin, Warn: p.warn,
		})
	}
	switch {
	case slices.Contains(options.Sources, ""):
		return nil, errors.New("--inventory is empty; is a variable in it not set?")
	case len(options.Sources) > 0 && options.Enrolled:
		return nil, errors.New("--enrolled takes the place of an inventory; give it or --inventory, not both")
	case len(options.Sources) > 0:
		return load(options.Sources, false)
	case options.Enrolled:
	case p.Config.IsSet("DEFAULT_HOST_LIST"):
		return load(p.Config.Inventory, false)
	case !options.Known.Lab:
		var sources []string
		if _, err := os.Stat(p.Config.Inventory[0]); err == nil {
			sources = p.Config.Inventory
		}
		inv, err := load(sources, false)
		// Ansible's packages install a default inventory that holds only comments.
		if err != nil || len(inv.Hosts()) > 0 {
			return inv, err
		}
		if !options.OrEnrolled {
			p.warnOfNoInventory(options.Known)
			return inv, nil
		}
	}
	inv, err := load(nil, true)
	if err != nil {
		return nil, err
	}
	return inv, addLabels(inv, options.Known)
}

func (p *Project) warnOfNoInventory(known KnownHosts) {
	if len(known.Hosts()) > 0 {
		p.warn(diag.Errorf(diag.Pos{}, "there is no inventory, so the only host is localhost").
			WithHint("name one with -i, or use every enrolled host with --enrolled"))
	}
}

func (p *Project) runInventoryPlugin(ctx context.Context, q inventory.PluginQuery) (*value.Dict, error) {
	var extra *value.Dict
	if p.extraVars != nil {
		var err error
		if extra, err = p.extraVars(p.Files); err != nil {
			return nil, err
		}
	}
	python := p.NewBridge()
	defer python.Close()
	return python.Inventory(ctx, q, extra)
}

// addLabels puts a host with the label role=web in the group role_web.
func addLabels(inv *inventory.Inventory, known KnownHosts) error {
	if known.Labels == nil {
		return nil
	}
	underscores := strings.NewReplacer("-", "_", ".", "_")
	for _, host := range known.Hosts() {
		labels := known.Labels[host.Name]
		variable := value.NewDict(len(labels))
		var groups []string
		for _, key := range slices.Sorted(maps.Keys(labels)) {
			variable.Set(key, labels[key])
			groups = append(groups, underscores.Replace(strings.TrimSuffix(key+"_"+labels[key], "_")))
		}
		if _, err := inv.AddHost(host.Name, groups, value.DictOf("drover_labels", variable)); err != nil {
			return err
		}
	}
	return nil
}

func applyLimit(inv *inventory.Inventory, limit string) error {
	if err := inv.Limit(limit); err != nil || len(inv.Hosts()) == 0 {
		return err
	}
	hosts, err := inv.Match("all,localhost")
	if err == nil && len(hosts) == 0 {
		return errors.New("--limit leaves no host of the inventory; `drover inventory --graph` lists them")
	}
	return err
}
