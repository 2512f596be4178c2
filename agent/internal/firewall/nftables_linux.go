package firewall

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sys/unix"
)

// Constants of linux/netfilter/nf_tables.h that package unix lacks.
const (
	tableOwned      = 2
	chainBinding    = 4
	chainFlags      = 10
	setHandle       = 16
	setBackend      = 19
	setCount        = 20
	setConcatenated = 0x80
	objectHandle    = 6
	tableUserData   = 6
	flowtableUse    = 4
	flowtableHandle = 5

	// dumpBuffer holds the largest message that the kernel sends.
	dumpBuffer = 128 << 10
	// elementBytes keeps a list of set elements within the 16 bits of an attribute's size.
	elementBytes = 32 << 10
)

type tableName struct {
	family uint8
	name   string
}

// nftTable is a table as the kernel lists it, which is nearly the form in which it takes one. Working
// on that form needs no program on the host, and keeps iptables-nft's rules, which nft can't write.
type nftTable struct {
	table                    message
	chains, rules, elements  []message
	sets, objects, flowtable []message
}

type nftTables map[tableName]*nftTable

// readNftables lists every table. Each object's first attribute names its table.
func readNftables(n *netlink) (nftTables, error) {
	listed, err := n.dump(message{kind: unix.NFT_MSG_GETTABLE})
	if err != nil || len(listed) == 0 {
		return nil, err
	}
	tables := nftTables{}
	for _, m := range listed {
		tables[tableName{m.family, m.text(unix.NFTA_TABLE_NAME)}] = &nftTable{table: m}
	}
	for kind, list := range map[uint16]func(*nftTable) *[]message{
		unix.NFT_MSG_GETCHAIN:     func(t *nftTable) *[]message { return &t.chains },
		unix.NFT_MSG_GETRULE:      func(t *nftTable) *[]message { return &t.rules },
		unix.NFT_MSG_GETSET:       func(t *nftTable) *[]message { return &t.sets },
		unix.NFT_MSG_GETOBJ:       func(t *nftTable) *[]message { return &t.objects },
		unix.NFT_MSG_GETFLOWTABLE: func(t *nftTable) *[]message { return &t.flowtable },
	} {
		listed, err := n.dump(message{kind: kind})
		if err != nil && !errors.Is(err, unix.EINVAL) { // An old kernel lacks the last two.
			return nil, err
		}
		for _, m := range listed {
			table := tables[tableName{m.family, m.text(1)}]
			if table == nil {
				return nil, errInterrupted
			}
			*list(table) = append(*list(table), m)
		}
	}
	for name, table := range tables {
		for _, set := range table.sets {
			listed, err := n.dump(message{unix.NFT_MSG_GETSETELEM, name.family, elementsOf(set)})
			if err != nil {
				return nil, err
			}
			table.elements = append(table.elements, packElements(set, listed)...)
		}
	}
	return tables, nil
}

func elementsOf(set message) attributes {
	return attributes(nil).
		with(unix.NFTA_SET_ELEM_LIST_TABLE, set.get(unix.NFTA_SET_TABLE)).
		with(unix.NFTA_SET_ELEM_LIST_SET, set.get(unix.NFTA_SET_NAME))
}

// packElements makes the messages that fill a set. The kernel wants the ends of intervals in ascending order.
func packElements(set message, listed []message) (packed []message) {
	var elements []attributes
	for _, m := range listed {
		for _, element := range m.get(unix.NFTA_SET_ELEM_LIST_ELEMENTS).all() {
			elements = append(elements, element)
		}
	}
	isEnd := func(element attributes) uint32 {
		return element.number(unix.NFTA_SET_ELEM_FLAGS) & unix.NFT_SET_ELEM_INTERVAL_END
	}
	if set.number(unix.NFTA_SET_FLAGS)&(unix.NFT_SET_INTERVAL|setConcatenated) == unix.NFT_SET_INTERVAL {
		key := func(element attributes) []byte { return element.get(unix.NFTA_SET_ELEM_KEY, unix.NFTA_DATA_VALUE) }
		slices.SortFunc(elements, func(a, b attributes) int {
			return cmp.Or(bytes.Compare(key(a), key(b)), cmp.Compare(isEnd(b), isEnd(a)))
		})
	}
	var list attributes
	for i, element := range elements {
		list = list.with(unix.NFTA_LIST_ELEM, element)
		if i == len(elements)-1 || len(list) > elementBytes && isEnd(elements[i+1]) == 0 {
			filled := elementsOf(set).with(unix.NFTA_SET_ELEM_LIST_ELEMENTS, list)
			packed = append(packed, message{unix.NFT_MSG_NEWSETELEM, set.family, filled})
			list = nil
		}
	}
	return packed
}

func (t *nftTable) isOwned() bool {
	return t != nil && t.table.number(unix.NFTA_TABLE_FLAGS)&tableOwned != 0
}

// equal is false too if only counters differ.
func (t *nftTable) equal(other *nftTable) bool {
	if t == nil || other == nil {
		return t == other
	}
	return slices.EqualFunc(t.creation(), other.creation(), func(a, b message) bool { return bytes.Equal(a.attributes, b.attributes) })
}

// creation is the messages that make the table anew, each thing before whatever refers to it.
func (t *nftTable) creation() []message {
	table := attributes(nil).
		with(unix.NFTA_TABLE_NAME, t.table.get(unix.NFTA_TABLE_NAME)).
		withNumber(unix.NFTA_TABLE_FLAGS, t.table.number(unix.NFTA_TABLE_FLAGS)&^tableOwned) // Its owner can claim it again.
	if comment := t.table.get(tableUserData); comment != nil {
		table = table.with(tableUserData, comment)
	}
	messages := []message{{unix.NFT_MSG_NEWTABLE, t.table.family, table}}
	add := func(m message, a attributes) { messages = append(messages, message{m.kind, m.family, a}) }
	inline := map[string]int{} // The chains that are written inside a rule, by their place from 1.
	for i, m := range t.chains {
		add(m, m.without(unix.NFTA_CHAIN_HANDLE, unix.NFTA_CHAIN_USE))
		if m.number(chainFlags)&chainBinding != 0 {
			inline[m.text(unix.NFTA_CHAIN_NAME)] = i + 1
		}
	}
	for _, m := range t.objects {
		add(m, m.without(objectHandle, unix.NFTA_OBJ_USE))
	}
	for _, m := range t.flowtable {
		add(m, m.without(flowtableHandle, flowtableUse))
	}
	for i, m := range t.sets {
		add(m, m.without(setHandle, setBackend, setCount).withNumber(unix.NFTA_SET_ID, uint32(i+1)))
	}
	messages = append(messages, t.elements...)
	// Each rule goes to the top of its chain, so the last is sent first. An inline chain takes none once a rule jumps to it.
	rules := slices.Clone(t.rules)
	slices.Reverse(rules)
	slices.SortStableFunc(rules, func(a, b message) int {
		return cmp.Compare(inline[b.text(unix.NFTA_RULE_CHAIN)], inline[a.text(unix.NFTA_RULE_CHAIN)])
	})
	for _, m := range rules {
		add(m, withProtocol(m.without(unix.NFTA_RULE_HANDLE, unix.NFTA_RULE_POSITION)))
	}
	return messages
}

// withProtocol adds what the kernel wants of a rule with iptables' own matches, but doesn't list: its -p.
func withProtocol(rule attributes) attributes {
	const ipv4Protocol, ipv6Protocol = 9, 6 // Offsets in the IP header.
	loaded := false
	for _, expression := range rule.get(unix.NFTA_RULE_EXPRESSIONS).all() {
		data := expression.get(unix.NFTA_EXPR_DATA)
		name := expression.text(unix.NFTA_EXPR_NAME)
		protocol := data.get(unix.NFTA_CMP_DATA, unix.NFTA_DATA_VALUE)
		if loaded && name == "cmp" && len(protocol) == 1 && data.number(unix.NFTA_CMP_OP) == unix.NFT_CMP_EQ {
			compat := attributes(nil).
				withNumber(unix.NFTA_RULE_COMPAT_PROTO, uint32(protocol[0])).
				withNumber(unix.NFTA_RULE_COMPAT_FLAGS, 0)
			return rule.with(unix.NFTA_RULE_COMPAT, compat)
		}
		offset := data.number(unix.NFTA_PAYLOAD_OFFSET)
		inHeader := data.number(unix.NFTA_PAYLOAD_BASE) == unix.NFT_PAYLOAD_NETWORK_HEADER
		loaded = name == "meta" && data.number(unix.NFTA_META_KEY) == unix.NFT_META_L4PROTO ||
			name == "payload" && inHeader && (offset == ipv4Protocol || offset == ipv6Protocol)
	}
	return rule
}

// restore makes the kernel's tables these. Each is replaced in one step. One that can't be has the way opened in it.
func (saved nftTables) restore(n *netlink, running nftTables, way Way) (err error) {
	names := maps.Collect(maps.All(running))
	maps.Copy(names, saved)
	for name := range names {
		if running[name].isOwned() || running[name].equal(saved[name]) { // An owned table is its process's alone to change.
			continue
		}
		var messages []message
		if running[name] != nil {
			named := attributes(nil).withText(unix.NFTA_TABLE_NAME, name.name)
			messages = append(messages, message{unix.NFT_MSG_DELTABLE, name.family, named})
		}
		if table := saved[name]; table != nil {
			messages = append(messages, table.creation()...)
		}
		problem := n.commit(messages)
		if problem == nil {
			continue
		}
		problem = fmt.Errorf("the table %s: %w", name.name, problem)
		if opening := running[name].opening(way); opening != nil && n.commit(opening) == nil {
			problem = fmt.Errorf("%w, so it keeps its new rules, with port %d opened", problem, way.Port)
		}
		err = errors.Join(err, problem)
	}
	return err
}
