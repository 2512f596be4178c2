package inventory

import (
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/source"
)

// groupsVariable is `groups` as it was last read. Each host of a group_by may change it
// and read it again, so only the lists that have changed are made anew, and only on demand.
type groupsVariable struct {
	lists   *value.Dict // Nil until the first read.
	changed unique[*group]
}

// noteMembers says that a group is new, or may have other members.
func (inv *Inventory) noteMembers(g *group) {
	if inv.variable.lists != nil {
		inv.variable.changed.add(withAncestors(g, inv.ungrouped)...)
	}
}

// Groups is the variable `groups`: each group's name and its hosts' names.
func (inv *Inventory) Groups() *value.Dict {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	v := &inv.variable
	groups := v.changed.items
	if v.lists == nil {
		groups = inv.groups
	}
	if len(groups) == 0 {
		return v.lists
	}
	changed := value.NewDict(len(groups))
	for _, g := range groups {
		changed.Set(g.name, inv.namesOf(g))
	}
	lists, ok := v.lists.Extended(value.Freeze(changed))
	if !ok {
		lists = source.Combine(v.lists, changed, false)
	}
	*v = groupsVariable{lists: lists}
	return lists
}

func (inv *Inventory) namesOf(g *group) *value.List {
	if inv.isLeaf(g) { // Its hosts are only ever added to.
		before, _ := inv.variable.lists.Value(g.name).(*value.List)
		if names, ok := before.Extended(value.ListOf(Names(g.hosts[before.Len():]))); ok {
			return names
		}
		return value.ListOf(Names(g.hosts))
	}
	count := -1
	if g == inv.all {
		count = len(inv.hosts)
	}
	members := inv.membersLater(g)
	return value.ListOnDemand(count, func() []string { return Names(members()) })
}
