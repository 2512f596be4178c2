package saved

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/inventory"
	"github.com/drover-project/drover/internal/diag"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// GroupHosts lists the hosts of a group that the inventory's limit allows.
func GroupHosts(inv *inventory.Inventory, group string) ([]string, error) {
	groups := inv.Groups()
	members, exists := value.Sequence(groups.Value(group))
	if !exists {
		var names []string
		for name := range groups.All() {
			names = append(names, value.Str(name))
		}
		return nil, fmt.Errorf("the inventory has no group %q; %s", group, suggest(group, "groups", names))
	}
	inGroup := make(map[string]bool, len(members))
	for _, member := range members {
		inGroup[value.Str(member)] = true
	}
	allowed, err := inv.Match("all")
	return slices.DeleteFunc(inventory.Names(allowed), func(name string) bool { return !inGroup[name] }), err
}

// CheckPicked refuses an input that names anything but some of the choices. A name is never taken for a pattern.
func CheckPicked(input, group string, picked, choices []string) error {
	allowed := make(map[string]bool, len(choices))
	for _, name := range choices {
		allowed[name] = true
	}
	for _, name := range picked {
		if !allowed[name] {
			name = fmt.Sprintf("%.80s", name)
			hint := cmp.Or(diag.DidYouMean(name, choices), "name hosts, with commas between them")
			return InputError{input, fmt.Sprintf("must be hosts of the group %s that the job may use, and %q is none; %s", group, name, hint)}
		}
	}
	return nil
}

// HostChoices gives the hosts that each input can take.
// It runs none of the project's code, and so gives nothing where a script, a plugin, a vault or the server supplies hosts.
func (j *Job) HostChoices(ctx context.Context, cfg *config.Config) (all []*controllerv1.HostChoices, err error) {
	if !slices.ContainsFunc(j.Inputs, func(in *Input) bool { return in.Type == Hosts }) {
		return nil, nil
	}
	inv := j.plainInventory(ctx, cfg)
	for _, in := range j.Inputs {
		if inv == nil || in.Type != Hosts {
			continue
		}
		hosts, err := GroupHosts(inv, in.Group)
		if err == nil && in.Default != nil {
			err = CheckPicked(in.Name, in.Group, SplitList(*in.Default), hosts)
		}
		if err != nil {
			return nil, diag.At(in.pos, err)
		}
		all = append(all, &controllerv1.HostChoices{Job: j.Name, Input: in.Name, Hosts: hosts})
	}
	return all, nil
}

// plainInventory is nil unless files alone give the job's inventory, without a warning.
func (j *Job) plainInventory(ctx context.Context, cfg *config.Config) *inventory.Inventory {
	var sources []string
	for _, source := range j.Inventory {
		if !isHostList(source) {
			source = filepath.Join(filepath.Dir(j.Pos.File), source)
		}
		sources = append(sources, source)
	}
	if len(sources) == 0 && cfg.IsSet("DEFAULT_HOST_LIST") {
		sources = cfg.Inventory
	}
	if j.Enrolled || len(sources) == 0 || slices.ContainsFunc(sources, mayHoldScript) {
		return nil
	}
	warned := false
	inv, err := inventory.Load(ctx, inventory.Options{Sources: sources, Config: cfg, Warn: func(error) { warned = true }})
	if err == nil && j.Limit != "" {
		err = inv.Limit(j.Limit)
	}
	if err != nil || warned {
		return nil
	}
	return inv
}

func mayHoldScript(source string) (found bool) {
	source = filepath.Clean(source)
	_ = fs.WalkDir(os.DirFS(filepath.Dir(source)), filepath.Base(source), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			info, err := entry.Info()
			found = found || err != nil || info.Mode()&0o111 != 0 // As a link has.
		}
		return nil
	})
	return found
}
