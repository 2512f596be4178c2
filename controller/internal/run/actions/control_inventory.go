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
	t.Store.Host(name).MarkAdded()
	changed, err := t.Store.Inventory.AddHost(name, groups, t.Args)
	if err != nil {
		return nil, err
	}
	return value.DictOf("changed", changed, "add_host", value.DictOf("host_name", name, "groups", value.ListOf(groups), "host_vars", t.Args)), nil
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
	changed, err := t.Store.Inventory.AddGroup(name, parents, t.Store.Inventory.Host(t.Hostname))
	if err != nil {
		return nil, err
	}
	return value.DictOf("changed", changed, "add_group", name, "parent_groups", value.ListOf(parents)), nil
}
