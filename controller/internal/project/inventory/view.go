package inventory

import (
	"cmp"
	"slices"
)

// view caches what follows from the hosts and groups, until they next change.
// Who is in ungrouped and what hangs below all are worked out here, so that a
// change costs the same however large the inventory is.
type view struct {
	members map[*group][]*Host
	depths  map[*group]int
	allowed map[*Host]bool // By the limit.
}

func (inv *Inventory) current() *view {
	if inv.view == nil {
		inv.view = &view{members: map[*group][]*Host{}, depths: map[*group]int{}}
	}
	return inv.view
}

// unique keeps the first of each.
type unique[T comparable] struct {
	items []T
	seen  map[T]bool
}

func (u *unique[T]) add(items ...T) {
	if u.seen == nil {
		u.seen = make(map[T]bool, len(items))
	}
	for _, item := range items {
		if !u.seen[item] {
			u.seen[item] = true
			u.items = append(u.items, item)
		}
	}
}

// reach walks breadth first.
func reach(next func(*group) []*group, start ...*group) []*group {
	var found unique[*group]
	found.add(start...)
	for i := 0; i < len(found.items); i++ { //nolint:intrange // The list grows meanwhile.
		found.add(next(found.items[i])...)
	}
	return found.items
}

func withAncestors(groups ...*group) []*group {
	return reach(func(g *group) []*group { return g.parents }, groups...)
}

func (inv *Inventory) children(g *group) []*group {
	children := slices.Clip(g.children)
	if g == inv.all {
		for _, other := range inv.groups {
			if other != g && len(other.parents) == 0 {
				children = append(children, other)
			}
		}
	}
	return children
}

func (inv *Inventory) isUngrouped(h *Host) bool {
	return !h.Implicit && !slices.ContainsFunc(h.groups, func(g *group) bool { return g != inv.all && g != inv.ungrouped })
}

func (inv *Inventory) ownHosts(g *group) []*Host {
	if g != inv.ungrouped {
		return g.hosts
	}
	return inv.ungroupedLater()()
}

// ungroupedLater is membersLater for the hosts that have no group of their own.
func (inv *Inventory) ungroupedLater() func() []*Host {
	listed, all, grouped := inv.ungrouped.hosts, inv.hosts, inv.grouped
	return func() []*Host {
		return slices.DeleteFunc(distinct(grouped, listed, all)[len(grouped):], isImplicit)
	}
}

// distinct keeps the first of each host.
func distinct(lists ...[]*Host) []*Host {
	count, highest := 0, 0
	for _, list := range lists {
		count += len(list)
		for _, h := range list {
			highest = max(highest, h.serial)
		}
	}
	hosts := make([]*Host, 0, min(count, highest+1))
	seen := make([]uint64, highest/64+1)
	for _, list := range lists {
		for _, h := range list {
			if word, bit := h.serial/64, uint64(1)<<(h.serial%64); seen[word]&bit == 0 {
				seen[word] |= bit
				hosts = append(hosts, h)
			}
		}
	}
	return hosts
}

func isImplicit(h *Host) bool { return h.Implicit }

// isLeaf reports whether a group's members are just the hosts that it lists.
func (inv *Inventory) isLeaf(g *group) bool {
	return len(g.children) == 0 && g != inv.all && g != inv.ungrouped
}

// members returns the hosts of a group and of all below it.
func (inv *Inventory) members(g *group) []*Host {
	if inv.isLeaf(g) {
		return slices.Clip(g.hosts)
	}
	v := inv.current()
	if hosts, ok := v.members[g]; ok {
		return hosts
	}
	v.members[g] = slices.Clip(inv.membersLater(g)())
	return v.members[g]
}

// membersLater returns a function that gives the members as they are now, however much later it is called.
// It needs no lock, since the lists that it keeps are only ever added to. Call it once.
func (inv *Inventory) membersLater(g *group) func() []*Host {
	groups := inv.withDescendants(g)
	lists := make([][]*Host, len(groups))
	for i, below := range groups {
		lists[i] = below.hosts
	}
	ungroupedAt, ungrouped := slices.Index(groups, inv.ungrouped), inv.ungroupedLater()
	isAll := g == inv.all
	return func() []*Host {
		if ungroupedAt >= 0 {
			lists[ungroupedAt] = ungrouped()
		}
		if isAll {
			return slices.DeleteFunc(distinct(lists...), isImplicit)
		}
		return distinct(lists...)
	}
}

// withDescendants walks breadth first. It marks the groups, since a set of thousands would cost far more.
func (inv *Inventory) withDescendants(top *group) []*group {
	inv.walks++
	found := append(make([]*group, 0, 1+len(top.children)), top)
	for i := 0; i < len(found); i++ {
		for _, child := range inv.children(found[i]) {
			if child.walk != inv.walks {
				child.walk = inv.walks
				found = append(found, child)
			}
		}
	}
	return found
}

// depth is the length of the longest way up to all.
func (inv *Inventory) depth(g *group) int {
	depths := inv.current().depths
	if depths[g] == 0 && g != inv.all {
		depths[g] = 1
		for _, parent := range g.parents {
			depths[g] = max(depths[g], inv.depth(parent)+1)
		}
	}
	return depths[g]
}

// groupsOf returns a host's groups but all, weakest first.
func (inv *Inventory) groupsOf(h *Host) []*group {
	own := slices.DeleteFunc(slices.Clone(h.groups), func(g *group) bool { return g == inv.ungrouped })
	if inv.isUngrouped(h) {
		own = append(own, inv.ungrouped)
	}
	groups := slices.DeleteFunc(withAncestors(own...), func(g *group) bool { return g == inv.all })
	slices.SortFunc(groups, func(a, b *group) int {
		return cmp.Or(cmp.Compare(inv.depth(a), inv.depth(b)), cmp.Compare(a.priority, b.priority), cmp.Compare(a.name, b.name))
	})
	return groups
}

// GroupNames is the variable `group_names`: a host's groups but all, sorted.
func (inv *Inventory) GroupNames(h *Host) []string {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	names := groupNames(inv.groupsOf(h))
	slices.Sort(names)
	return names
}

// Group is a group as its sources declare it.
type Group struct {
	Name     string
	Hosts    []*Host // Its own, not its children's.
	Children []string
	Priority int
}

// Group describes the group of that name.
func (inv *Inventory) Group(name string) (Group, bool) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	g := inv.groupByName[name]
	if g == nil {
		return Group{}, false
	}
	return Group{g.name, slices.Clip(inv.ownHosts(g)), groupNames(inv.children(g)), g.priority}, true
}

// Names returns the names of hosts.
func Names(hosts []*Host) []string {
	names := make([]string, len(hosts))
	for i, h := range hosts {
		names[i] = h.Name
	}
	return names
}

func groupNames(groups []*group) []string {
	names := make([]string, len(groups))
	for i, g := range groups {
		names[i] = g.name
	}
	return names
}
