package actions

import (
	"cmp"
	"context"
	"net"
	"strconv"
	"strings"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

func addHost(_ context.Context, t *Task) (*value.Dict, error) {
	name := cmp.Or(t.text("name"), t.text("hostname"), t.text("host"))
	if name == "" {
		return nil, t.Errorf("name", "add_host needs a name")
	}
	groups := t.words("groupname")
	for _, key := range []string{"groups", "group"} {
		if len(groups) == 0 {
			groups = t.words(key)
		}
	}
	t = t.without("name", "hostname", "host", "groupname", "groups", "group")
	if host, port, err := net.SplitHostPort(name); err == nil {
		if number, err := strconv.Atoi(port); err == nil {
			name = host
			t = t.with("ansible_ssh_port", number)
		}
	}
	result := value.DictOf("changed", false, "add_host", value.DictOf("host_name", name, "groups", value.ListOf(groups), "host_vars", t.Args))
	return result, t.ChangeInventory(result)
}

func groupBy(_ context.Context, t *Task) (*value.Dict, error) {
	name := strings.ReplaceAll(t.text("key"), " ", "-")
	if name == "" {
		return nil, t.Errorf("key", "group_by needs a key")
	}
	parents := t.words("parents")
	for i, parent := range parents {
		parents[i] = strings.ReplaceAll(parent, " ", "-")
	}
	if len(parents) == 0 {
		parents = []string{"all"}
	}
	result := value.DictOf("changed", false, "add_group", name, "parent_groups", value.ListOf(parents))
	return result, t.ChangeInventory(result)
}

// ChangeInventory does what an action's result asks under add_host or add_group, and says there if that changed anything.
func (t *Task) ChangeInventory(result *value.Dict) (err error) {
	hosts, changed := t.Store.Inventory, false
	switch host := result.Dict("add_host"); {
	case failed(result):
	case host != nil:
		name := value.Str(host.Value("host_name"))
		t.Store.Host(name).MarkAdded()
		changed, err = hosts.AddHost(name, texts(host.Value("groups")), host.Dict("host_vars"))
	case result.Has("add_group"):
		parents := texts(result.Value("parent_groups"))
		changed, err = hosts.AddGroup(value.Str(result.Value("add_group")), parents, hosts.Host(t.Hostname))
	}
	if changed {
		result.Set("changed", true)
	}
	return err
}

func texts(list value.Value) (all []string) {
	items, _ := value.Sequence(list)
	for _, item := range items {
		all = append(all, value.Str(item))
	}
	return all
}
