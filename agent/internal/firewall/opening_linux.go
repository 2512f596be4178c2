package firewall

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
)

const acceptVerdict = 1

// filtersOn names the table's chains that see the first packet of a connection on that way.
func (t *nftTable) filtersOn(way Way) (names []string) {
	if t == nil || familyNames[t.table.family] == "" {
		return nil
	}
	hook := uint32(unix.NF_INET_LOCAL_IN)
	if way.Out {
		hook = unix.NF_INET_LOCAL_OUT
	}
	for _, chain := range t.chains {
		if chain.text(unix.NFTA_CHAIN_TYPE) == "filter" && chain.number(unix.NFTA_CHAIN_HOOK, unix.NFTA_HOOK_HOOKNUM) == hook {
			names = append(names, chain.text(unix.NFTA_CHAIN_NAME))
		}
	}
	return names
}

// opening is the rules that let the way through the table.
func (t *nftTable) opening(way Way) (rules []message) {
	for _, chain := range t.filtersOn(way) {
		rules = append(rules, t.portRule(chain, way.Port, acceptVerdict))
	}
	return rules
}

// portRule is "tcp dport PORT VERDICT".
func (t *nftTable) portRule(chain string, port uint16, verdict uint32) message {
	const portOffset, portSize = 2, 2
	var none, expressions attributes
	add := func(name string, data attributes) {
		expression := none.withText(unix.NFTA_EXPR_NAME, name).with(unix.NFTA_EXPR_DATA, data)
		expressions = expressions.with(unix.NFTA_LIST_ELEM, expression)
	}
	expect := func(value []byte) {
		add("cmp", none.withNumber(unix.NFTA_CMP_SREG, unix.NFT_REG_1).withNumber(unix.NFTA_CMP_OP, unix.NFT_CMP_EQ).
			with(unix.NFTA_CMP_DATA, none.with(unix.NFTA_DATA_VALUE, value)))
	}
	add("meta", none.withNumber(unix.NFTA_META_DREG, unix.NFT_REG_1).withNumber(unix.NFTA_META_KEY, unix.NFT_META_L4PROTO))
	expect([]byte{unix.IPPROTO_TCP})
	add("payload", none.withNumber(unix.NFTA_PAYLOAD_DREG, unix.NFT_REG_1).
		withNumber(unix.NFTA_PAYLOAD_BASE, unix.NFT_PAYLOAD_TRANSPORT_HEADER).
		withNumber(unix.NFTA_PAYLOAD_OFFSET, portOffset).withNumber(unix.NFTA_PAYLOAD_LEN, portSize))
	expect(binary.BigEndian.AppendUint16(nil, port))
	add("immediate", none.withNumber(unix.NFTA_IMMEDIATE_DREG, unix.NFT_REG_VERDICT).
		with(unix.NFTA_IMMEDIATE_DATA, none.with(unix.NFTA_DATA_VERDICT, none.withNumber(unix.NFTA_VERDICT_CODE, verdict))))
	rule := none.with(unix.NFTA_RULE_TABLE, t.table.get(unix.NFTA_TABLE_NAME)).withText(unix.NFTA_RULE_CHAIN, chain)
	return message{unix.NFT_MSG_NEWRULE, t.table.family, rule.with(unix.NFTA_RULE_EXPRESSIONS, expressions)}
}

var familyNames = map[uint8]string{unix.NFPROTO_INET: "inet", unix.NFPROTO_IPV4: "ip", unix.NFPROTO_IPV6: "ip6"}

func (k *kernel) RuleFor(way Way) string {
	running, err := k.read()
	if err != nil {
		return way.iptablesRule("iptables")
	}
	if running.tables[firewalldTable] != nil && !way.Out {
		return fmt.Sprintf("firewall-cmd --permanent --add-port=%d/tcp", way.Port)
	}
	if running.usesUfw() {
		return fmt.Sprintf("ufw allow %s %d/tcp", way.choose("in", "out"), way.Port)
	}
	var rules []string
	for name, table := range running.tables {
		for _, chain := range table.filtersOn(way) {
			if chain != way.choose("INPUT", "OUTPUT") { // Those are iptables'.
				rules = append(rules, fmt.Sprintf("nft insert rule %s %s %s tcp dport %d accept", familyNames[name.family], name.name, chain, way.Port))
			}
		}
	}
	switch {
	case len(rules) > 0:
		return slices.Min(rules)
	case len(running.tables) == 0 && len(running.legacy) > 0:
		return way.iptablesRule("iptables-legacy")
	}
	return way.iptablesRule("iptables")
}

func (r *ruleset) usesUfw() bool {
	const chain = "ufw-user-input"
	filter := r.tables[tableName{unix.NFPROTO_IPV4, "filter"}]
	if filter != nil && slices.ContainsFunc(filter.chains, func(m message) bool { return m.text(unix.NFTA_CHAIN_NAME) == chain }) {
		return true
	}
	return slices.ContainsFunc(r.legacy, func(t legacyTable) bool { return bytes.Contains(t.entries, []byte(chain)) })
}

func (w Way) choose(in, out string) string {
	if w.Out {
		return out
	}
	return in
}

func (w Way) iptablesRule(program string) string {
	return fmt.Sprintf("%s -I %s -p tcp --dport %d -j ACCEPT (and the same for IPv6)", program, w.choose("INPUT", "OUTPUT"), w.Port)
}
