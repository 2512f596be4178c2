package facts

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

// link is a network interface, or an alias such as eth0:1.
type link struct {
	name  string
	facts sdk.Values
}

type network struct {
	links      []*link
	byIndex    map[int]*link
	aliases    map[string]*link
	addresses  map[string]sdk.Values // What a default route tells of its source.
	ipv4, ipv6 []string
}

func networkFacts(_ context.Context, h *host) (sdk.Values, error) {
	kernel, err := openNetlink()
	if err != nil {
		return nil, err
	}
	defer kernel.close()
	links, err := kernel.ask(unix.RTM_GETLINK, unix.NLM_F_DUMP, make([]byte, unix.SizeofIfInfomsg), nil)
	if err != nil {
		return nil, fmt.Errorf("list the interfaces: %w", err)
	}
	addresses, err := kernel.ask(unix.RTM_GETADDR, unix.NLM_F_DUMP, make([]byte, unix.SizeofIfAddrmsg), nil)
	if err != nil {
		return nil, fmt.Errorf("list the addresses: %w", err)
	}
	n := network{byIndex: map[int]*link{}, aliases: map[string]*link{}, addresses: map[string]sdk.Values{}, ipv4: []string{}, ipv6: []string{}}
	for _, r := range links {
		l := &link{r.text(unix.IFLA_IFNAME), h.linkFacts(r)}
		n.links, n.byIndex[word(r.header[4:])] = append(n.links, l), l
	}
	h.addOffloads(n.links)
	for _, r := range addresses {
		n.addAddress(r)
	}
	names, details := make([]string, len(n.links)), make(sdk.Values, len(n.links))
	for i, l := range n.links {
		names[i] = strings.ReplaceAll(l.name, ":", "_")
		details[i] = spec.Pair{Key: names[i], Value: l.facts}
	}
	// Ansible's "default" is the route to these two addresses, which are only looked up.
	return append(sdk.NewValues("interfaces", names, "all_ipv4_addresses", n.ipv4, "all_ipv6_addresses", n.ipv6,
		"default_ipv4", n.routeFacts(kernel, "8.8.8.8"), "default_ipv6", n.routeFacts(kernel, "2404:6800:400a:800::1012"),
		"locally_reachable_ips", sdk.NewValues("ipv4", kernel.localRoutes(unix.AF_INET), "ipv6", kernel.localRoutes(unix.AF_INET6))),
		details...), nil
}

func (t tree) linkFacts(r record) sdk.Values {
	name, hardware, flags := r.text(unix.IFLA_IFNAME), binary.NativeEndian.Uint16(r.header[2:]), word(r.header[8:])
	dir := "/sys/class/net/" + name
	const operDown = 2
	facts := sdk.NewValues("device", name, "mtu", word(r.attributes[unix.IFLA_MTU]),
		"active", !slices.Equal(r.attributes[unix.IFLA_OPERSTATE], []byte{operDown}),
		"promisc", flags&unix.IFF_PROMISC != 0 || word(r.attributes[unix.IFLA_PROMISCUITY]) > 0,
		"type", cmp.Or(map[uint16]string{unix.ARPHRD_ETHER: "ether", unix.ARPHRD_INFINIBAND: "infiniband",
			unix.ARPHRD_PPP: "ppp", unix.ARPHRD_LOOPBACK: "loopback", unix.ARPHRD_NONE: "tunnel"}[hardware], "unknown"))
	if mac := net.HardwareAddr(r.attributes[unix.IFLA_ADDRESS]).String(); mac != "00:00:00:00:00:00" {
		setIf(&facts, "macaddress", mac)
	}
	if device := t.target(dir, "device"); device != "" {
		facts.Set("pciid", device)
		setIf(&facts, "module", t.target(dir, "device/driver/module"))
	}
	if speed := t.text(dir, "speed"); speed != "" {
		facts.Set("speed", number(speed))
	}
	info := record{attributes: parseAttributes(r.attributes[unix.IFLA_LINKINFO])}
	switch info.text(unix.IFLA_INFO_KIND) {
	case "bridge":
		facts.Update(sdk.NewValues("type", "bridge", "interfaces", t.list(dir, "brif"),
			"id", t.text(dir, "bridge/bridge_id"), "stp", t.text(dir, "bridge/stp_state") == "1"))
	case "bond":
		facts.Update(sdk.NewValues("type", "bonding", "slaves", strings.Fields(t.text(dir, "bonding/slaves"))))
		for _, key := range []string{"mode", "miimon", "lacp_rate", "primary"} {
			setIf(&facts, key, field(t.text(dir, "bonding", key), " ", 0))
		}
	}
	if info.text(unix.IFLA_INFO_SLAVE_KIND) == "bond" {
		setIf(&facts, "perm_macaddress", t.text(dir, "bonding_slave/perm_hwaddr"))
	}
	return facts
}

func (n *network) addAddress(r record) {
	l, bits := n.byIndex[word(r.header[4:])], int(r.header[prefixByte])
	// On a point-to-point link, IFA_ADDRESS is the other end.
	text := cmp.Or(r.address(unix.IFA_LOCAL), r.address(unix.IFA_ADDRESS))
	address, err := netip.ParseAddr(text)
	if l == nil || err != nil {
		return
	}
	facts, label := sdk.NewValues("address", text, "prefix", strconv.Itoa(bits)), cmp.Or(r.text(unix.IFA_LABEL), l.name)
	ofLink := sdk.NewValues("macaddress", cmp.Or(l.facts.Get("macaddress"), any("")), "mtu", l.facts.Get("mtu"), "type", l.facts.Get("type"))
	all := &n.ipv6
	if address.Is4() {
		all = &n.ipv4
		facts.Update(sdk.NewValues("broadcast", r.address(unix.IFA_BROADCAST), "netmask", net.IP(net.CIDRMask(bits, 32)).String(),
			"network", netip.PrefixFrom(address, bits).Masked().Addr().String()))
		ofLink.Set("alias", label)
		if label != l.name {
			l = n.alias(label)
		}
		if l.facts.Has("ipv4") {
			l.add("ipv4_secondaries", facts)
		} else {
			l.facts.Set("ipv4", facts)
		}
	} else {
		facts.Set("scope", map[byte]string{unix.RT_SCOPE_UNIVERSE: "global", unix.RT_SCOPE_SITE: "site",
			unix.RT_SCOPE_LINK: "link", unix.RT_SCOPE_HOST: "host"}[r.header[scopeByte]])
		l.add("ipv6", facts)
	}
	if n.addresses[text] == nil {
		n.addresses[text] = slices.Concat(facts, ofLink)
	}
	if !address.IsLoopback() {
		*all = append(*all, text)
	}
}

func (n *network) alias(label string) *link {
	if n.aliases[label] == nil {
		n.aliases[label] = &link{name: label}
		n.links = append(n.links, n.aliases[label])
	}
	return n.aliases[label]
}

func (l *link) add(key string, address sdk.Values) {
	earlier, _ := l.facts.Get(key).([]sdk.Values)
	l.facts.Set(key, append(earlier, address))
}

func (n *network) routeFacts(kernel netlink, destination string) sdk.Values {
	facts := sdk.Values{}
	route, ok := kernel.routeTo(netip.MustParseAddr(destination))
	if l := n.byIndex[word(route.attributes[unix.RTA_OIF])]; ok && l != nil {
		setIf(&facts, "gateway", route.address(unix.RTA_GATEWAY))
		facts.Set("interface", l.name)
		facts.Update(n.addresses[route.address(unix.RTA_PREFSRC)])
	}
	return facts
}
