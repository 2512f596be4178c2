package spec

// Sysctl holds the arguments of sysctl.
type Sysctl struct {
	Name  string `arg:"name,required" alias:"key" doc:"The setting, such as net.ipv4.ip_forward."`
	Value string `arg:"value" alias:"val" doc:"Its value."`
	Presence
	File         Path `arg:"sysctl_file" default:"/etc/sysctl.conf" doc:"The file that keeps it."`
	Reload       bool `arg:"reload" default:"true" doc:"Load the whole file if it has changed, or if the kernel has another value."`
	Set          bool `arg:"sysctl_set" doc:"Give the kernel this one value."`
	IgnoreErrors bool `arg:"ignoreerrors" doc:"Pass over settings that the kernel doesn't know."`
}

// Mount holds the arguments of mount.
type Mount struct {
	Path      Path   `arg:"path,required" alias:"name" doc:"The mount point."`
	State     string `arg:"state,required" choices:"absent,absent_from_fstab,mounted,present,unmounted,remounted,ephemeral" doc:"mounted and absent act on both fstab and the mount; present and absent_from_fstab only on fstab; the others only on the mount."`
	Src       Path   `arg:"src" doc:"The device, or whatever else is mounted."`
	FSType    string `arg:"fstype" doc:"The type of file system."`
	Opts      string `arg:"opts" doc:"The mount options."`
	OptsNoLog bool   `arg:"opts_no_log" doc:"Keep the options out of the result."`
	Dump      string `arg:"dump" default:"0" doc:"The fifth field in fstab."`
	PassNo    string `arg:"passno" default:"0" doc:"The sixth field in fstab."`
	Boot      bool   `arg:"boot" default:"true" doc:"Mount it at boot. False adds the option noauto."`
	Fstab     string `arg:"fstab" default:"/etc/fstab" doc:"The table of file systems."`
	Backup    bool   `arg:"backup" doc:"Keep the old table beside the new, under a name with the time in it."`
}

// Rules implements Ruled.
func (Mount) Rules() (rules Rules) {
	for _, state := range []string{"mounted", "present", "ephemeral"} {
		rules.If = append(rules.If, RequiredIf{Param: "state", Is: state, Needs: []string{"src", "fstype"}})
	}
	return rules
}

// Hostname holds the arguments of hostname.
type Hostname struct {
	Name string `arg:"name,required" doc:"The name."`
	Use  string `arg:"use" choices:"alpine,debian,freebsd,generic,macos,macosx,darwin,openbsd,openrc,redhat,sles,solaris,systemd" doc:"How to set it. The default is hostnamectl under systemd, and otherwise /etc/hostname and the kernel, as for alpine. Beyond those and debian, the Python bridge does it."`
}

// Timezone holds the arguments of timezone.
type Timezone struct {
	Name string `arg:"name,required" doc:"The zone, such as Europe/Paris."`
}

// Alternatives holds the arguments of alternatives.
type Alternatives struct {
	Name        string       `arg:"name,required" doc:"The name of the group of alternatives."`
	Path        Path         `arg:"path,required" doc:"The program that is this alternative."`
	Link        Path         `arg:"link" doc:"The link that users run. A new group needs it."`
	Priority    *int         `arg:"priority" doc:"The highest wins in automatic mode. A new alternative gets 50."`
	State       string       `arg:"state" default:"selected" choices:"present,selected,auto,absent" doc:"selected and auto install it too."`
	Subcommands []Subcommand `arg:"subcommands" alias:"slaves" doc:"Links that follow the main one: each a name, link and path."`
}

// Subcommand is a link that follows an alternative.
type Subcommand struct {
	Name string `arg:"name,required" doc:"Its name."`
	Link Path   `arg:"link,required" doc:"The link."`
	Path Path   `arg:"path,required" doc:"Where it leads."`
}

// Iptables holds the arguments of iptables.
type Iptables struct {
	Presence
	Table           string `arg:"table" default:"filter" choices:"filter,nat,mangle,raw,security" doc:"The table."`
	Chain           string `arg:"chain" doc:"The chain. Only flush can do without."`
	IPVersion       string `arg:"ip_version" default:"ipv4" choices:"ipv4,ipv6,both" doc:"Whether to run iptables, ip6tables or both."`
	Action          string `arg:"action" default:"append" choices:"append,insert" doc:"Where a new rule goes."`
	RuleNum         string `arg:"rule_num" doc:"The position at which to insert it."`
	Flush           bool   `arg:"flush" doc:"Remove every rule of the chain, or of the table."`
	Policy          string `arg:"policy" choices:"ACCEPT,DROP,QUEUE,RETURN" doc:"Set the policy of a built-in chain."`
	ChainManagement bool   `arg:"chain_management" doc:"With no rule, make or remove the chain."`
	Wait            string `arg:"wait" doc:"Seconds to wait for the xtables lock."`
	Numeric         bool   `arg:"numeric" doc:"Look up no names when listing rules. Drover never does."`

	Protocol         string    `arg:"protocol" doc:"The protocol. Here and below, a leading ! inverts a match."`
	Source           string    `arg:"source" doc:"The source address or network."`
	Destination      string    `arg:"destination" doc:"The destination address or network."`
	SrcRange         string    `arg:"src_range" doc:"A range of source addresses."`
	DstRange         string    `arg:"dst_range" doc:"A range of destination addresses."`
	SourcePort       string    `arg:"source_port" doc:"The source port, or FIRST:LAST."`
	DestinationPort  string    `arg:"destination_port" doc:"The destination port, or FIRST:LAST."`
	DestinationPorts []string  `arg:"destination_ports" doc:"Several destination ports or ranges."`
	InInterface      string    `arg:"in_interface" doc:"The interface that the packet came by."`
	OutInterface     string    `arg:"out_interface" doc:"The interface that it leaves by."`
	Fragment         string    `arg:"fragment" doc:"Match later fragments or, with !, only first ones."`
	Match            []string  `arg:"match" doc:"Match extensions to load."`
	CtState          []string  `arg:"ctstate" doc:"Connection states, such as ESTABLISHED."`
	Syn              string    `arg:"syn" default:"ignore" choices:"ignore,match,negate" doc:"Match packets that open a TCP connection, or the others."`
	TCPFlags         *TCPFlags `arg:"tcp_flags" doc:"flags lists those to examine, and flags_set those that must be set."`
	ICMPType         string    `arg:"icmp_type" doc:"The ICMP type."`
	Limit            string    `arg:"limit" doc:"The highest average rate, such as 5/minute."`
	LimitBurst       string    `arg:"limit_burst" doc:"How many packets pass before the limit applies."`
	UIDOwner         string    `arg:"uid_owner" doc:"The user who sends the packet."`
	GIDOwner         string    `arg:"gid_owner" doc:"The group that sends it."`
	MatchSet         string    `arg:"match_set" doc:"An ipset."`
	MatchSetFlags    string    `arg:"match_set_flags" doc:"What to look for in the set, such as src or src,dst."`
	Comment          string    `arg:"comment" doc:"A comment on the rule."`

	Jump             string `arg:"jump" doc:"The target, such as ACCEPT."`
	Goto             string `arg:"goto" doc:"A chain to continue in, without returning."`
	RejectWith       string `arg:"reject_with" doc:"The error to answer with. It implies REJECT."`
	ToSource         string `arg:"to_source" doc:"The address for SNAT."`
	ToDestination    string `arg:"to_destination" doc:"The address for DNAT."`
	ToPorts          string `arg:"to_ports" doc:"The ports for REDIRECT or MASQUERADE."`
	Gateway          string `arg:"gateway" doc:"The address for TEE."`
	LogPrefix        string `arg:"log_prefix" doc:"Text for LOG."`
	LogLevel         string `arg:"log_level" choices:"0,1,2,3,4,5,6,7,emerg,alert,crit,error,warning,notice,info,debug" doc:"The priority for LOG."`
	SetDSCPMark      string `arg:"set_dscp_mark" doc:"A DSCP mark to set."`
	SetDSCPMarkClass string `arg:"set_dscp_mark_class" doc:"A DiffServ class to set."`
	SetCounters      string `arg:"set_counters" doc:"The new rule's packet and byte counts."`
}

// TCPFlags is a match on the flags of a TCP packet.
type TCPFlags struct {
	Flags    []string `arg:"flags" doc:"The flags to examine."`
	FlagsSet []string `arg:"flags_set" doc:"Those that must be set."`
}

// Rules implements Ruled.
func (Iptables) Rules() Rules {
	return Rules{
		Exclusive: [][]string{{"set_dscp_mark", "set_dscp_mark_class"}, {"flush", "policy"}},
		Together:  [][]string{{"match_set", "match_set_flags"}},
		If:        []RequiredIf{{Param: "jump", Is: "TEE", Needs: []string{"gateway"}}, {Param: "flush", Is: false, Needs: []string{"chain"}}},
	}
}
