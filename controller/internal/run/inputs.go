package run

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project"
	"github.com/drover-project/drover/controller/internal/project/inventory"
	"github.com/drover-project/drover/controller/internal/project/saved"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// takeInputs gives the project a saved job's inputs: it makes the secret ones so, and limits the run to the hosts that they pick.
func takeInputs(inputs []*controllerv1.InputValue, p *project.Project) error {
	if len(inputs) == 0 {
		return nil
	}
	p.Inputs = value.NewDict(len(inputs))
	var picked []string
	for _, in := range inputs {
		if in.GetGroup() != "" {
			hosts, err := pickHosts(in, p.Inventory)
			if err != nil {
				return err
			}
			picked = append(picked, hosts...)
			p.Inputs.Set(in.GetName(), value.ListOf(hosts))
			continue
		}
		given, err := value.FromJSON(in.GetValue())
		if err != nil {
			return fmt.Errorf("the input %s is not JSON", in.GetName())
		}
		if in.GetSecret() {
			p.Files.Secrets().AddValue(given)
		}
		p.Inputs.Set(in.GetName(), given)
	}
	p.Files.Secrets().AddPasswords(p.Inputs)
	if len(picked) == 0 {
		return nil
	}
	p.InputLimit = strings.Join(picked, ",")
	return limitTo(p.Inventory, picked)
}

func pickHosts(in *controllerv1.InputValue, inv *inventory.Inventory) (picked []string, err error) {
	choices, err := saved.GroupHosts(inv, in.GetGroup())
	if err != nil {
		return nil, fmt.Errorf("the input %s: %w", in.GetName(), err)
	}
	picked = choices
	if len(in.GetValue()) > 0 {
		picked = nil
		if err := json.Unmarshal(in.GetValue(), &picked); err != nil {
			return nil, err
		}
	}
	if len(picked) == 0 {
		return nil, fmt.Errorf("the input %s: the group %s has no host that the job may use", in.GetName(), in.GetGroup())
	}
	return picked, saved.CheckPicked(in.GetName(), in.GetGroup(), picked, choices)
}

// limitTo makes sure that no name has been taken for a group or a pattern.
func limitTo(inv *inventory.Inventory, hosts []string) error {
	if err := inv.Limit(strings.Join(hosts, ",") + ","); err != nil {
		return err
	}
	allowed, err := inv.Match("all")
	wanted := slices.Compact(slices.Sorted(slices.Values(hosts)))
	if err == nil && !slices.Equal(slices.Sorted(slices.Values(inventory.Names(allowed))), wanted) {
		return errors.New("a host that was picked has the name of a group or of a pattern, so the run can't be limited to it; rename it")
	}
	return err
}
