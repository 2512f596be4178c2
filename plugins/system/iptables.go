package system

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/drover-project/drover/plugins/sdk"
	"github.com/drover-project/drover/plugins/spec"
)

func planIptables(ctx context.Context, t *sdk.Task, a spec.Iptables) (sdk.Plan, error) {
	if a.Jump == "" && a.LogPrefix+a.LogLevel != "" {
		a.Jump = "LOG"
	}
	if a.RuleNum != "" && a.Action != "insert" && !a.Absent() {
		t.Warn("rule_num has no meaning without action=insert")
	}
	rule, err := firewallRule(a)
	if err != nil {
		return sdk.Plan{}, err
	}
	plan := sdk.Plan{Values: sdk.NewValues("ip_version", a.IPVersion, "table", a.Table, "chain", pick[any](a.Chain == "", nil, a.Chain),
		"flush", a.Flush, "rule", strings.Join(rule, " "), "state", a.State, "chain_management", a.ChainManagement,
		"wait", pick[any](a.Wait == "", nil, a.Wait))}
	for _, program := range map[string][]string{"ipv4": {"iptables"}, "ipv6": {"ip6tables"}, "both": {"iptables", "ip6tables"}}[a.IPVersion] {
		changes, err := firewall{a, t, program}.changes(ctx, rule)
		if err != nil {
			return sdk.Plan{}, err
		}
		plan.Changes = append(plan.Changes, changes...)
	}
	return plan, nil
}

// firewall is a task's chain, for one version of IP.
type firewall struct {
	spec.Iptables
	task    *sdk.Task
	program string
}

func (f firewall) command(verb string, words ...string) *tool {
	return newTool(f.task, f.program, "-t", f.Table).option("-w", f.Wait).add(verb).addIf(f.Chain != "", f.Chain).add(words...)
}

// ask runs a query. Any failure but "there is no such thing" is an error, lest a rule that is to go be thought gone.
func (f firewall) ask(ctx context.Context, verb string, words ...string) (answer string, found bool, err error) {
	exit, err := f.command(verb, words...).try(ctx)
	if err == nil && exit.Code != 1 && !strings.Contains(string(exit.Stderr), "does not exist") && !strings.Contains(string(exit.Stderr), "Couldn't load target") {
		err = exit.Err(f.program)
	}
	return string(exit.Stdout), exit.Code == 0, err
}

func (f firewall) changes(ctx context.Context, rule []string) (changes []sdk.Change, err error) {
	act := func(needed bool, verb string, words ...string) {
		if needed {
			changes = append(changes, f.command(verb, words...).change())
		}
	}
	switch {
	case f.Flush:
		act(true, "-F")
	case f.Policy != "":
		var listing string
		listing, _, err = f.ask(ctx, "-S")
		act(!strings.HasPrefix(listing, "-P "+f.Chain+" "+f.Policy+"\n"), "-P", f.Policy)
	case rule == nil:
		var exists bool
		if _, exists, err = f.ask(ctx, "-S"); err == nil && exists == f.Absent() && !f.ChainManagement {
			err = errors.New("the task describes no rule; to make or remove the chain itself, set chain_management")
		}
		act(exists == f.Absent(), pick(exists, "-X", "-N"))
	default:
		var exists bool
		if _, exists, err = f.ask(ctx, "-C", rule...); err != nil || f.Absent() || exists {
			act(exists && f.Absent(), "-D", rule...)
			break
		}
		if f.ChainManagement {
			_, exists, err = f.ask(ctx, "-S")
			act(!exists, "-N")
		}
		position := pick(f.Action == "insert" && f.RuleNum != "", []string{f.RuleNum}, nil)
		counters := pick(f.SetCounters != "", []string{"-c", strings.Join(strings.Fields(f.SetCounters), ",")}, nil)
		act(true, pick(f.Action == "insert", "-I", "-A"), slices.Concat(position, rule, counters)...)
	}
	return changes, err
}

// ruleWords builds a rule as iptables takes it.
type ruleWords []string

// set adds a flag and its value, unless that is empty. A leading ! inverts it.
func (r *ruleWords) set(flag, value string) {
	if plain, inverted := strings.CutPrefix(value, "!"); inverted {
		*r = append(*r, "!", flag, strings.TrimSpace(plain))
	} else {
		r.text(flag, value)
	}
}

func (r *ruleWords) text(flag, value string) {
	if value != "" {
		*r = append(*r, flag, value)
	}
}

// firewallRule keeps Ansible's order of matches, since iptables takes another order for another rule.
func firewallRule(a spec.Iptables) ([]string, error) {
	var r ruleWords
	load := func(extension, values string) {
		if values != "" && !slices.Contains(a.Match, extension) {
			r.text("-m", extension)
		}
	}
	implied := func(target, values string) { r.text("-j", pick(values != "" && a.Jump == "", target, "")) }
	ports, states := strings.Join(a.DestinationPorts, ","), strings.Join(a.CtState, ",")

	r.set("-p", a.Protocol)
	r.set("-s", a.Source)
	r.set("-d", a.Destination)
	for _, extension := range a.Match {
		r.text("-m", extension)
	}
	if flags := a.TCPFlags; flags != nil && len(flags.Flags)+len(flags.FlagsSet) > 0 {
		if len(flags.Flags) == 0 || len(flags.FlagsSet) == 0 {
			return nil, errors.New("tcp_flags needs both flags and flags_set")
		}
		r = append(r, "--tcp-flags", strings.Join(flags.Flags, ","), strings.Join(flags.FlagsSet, ","))
	}
	r.text("-j", a.Jump)
	r.text("--gateway", a.Gateway)
	r.text("--log-prefix", a.LogPrefix)
	r.text("--log-level", a.LogLevel)
	r.text("--to-destination", a.ToDestination)
	load("multiport", ports)
	r.set("--dports", ports)
	r.text("--to-source", a.ToSource)
	r.text("-g", a.Goto)
	r.set("-i", a.InInterface)
	r.set("-o", a.OutInterface)
	if a.Fragment != "" {
		r = append(r, pick(a.Fragment[0] == '!', []string{"!", "-f"}, []string{"-f"})...)
	}
	r.set("--source-port", a.SourcePort)
	r.set("--destination-port", a.DestinationPort)
	r.text("--to-ports", a.ToPorts)
	implied("DSCP", a.SetDSCPMark+a.SetDSCPMarkClass)
	r.text("--set-dscp", a.SetDSCPMark)
	r.text("--set-dscp-class", a.SetDSCPMarkClass)
	r = append(r, map[string][]string{"match": {"--syn"}, "negate": {"!", "--syn"}}[a.Syn]...)
	if slices.Contains(a.Match, "state") && !slices.Contains(a.Match, "conntrack") {
		r.set("--state", states)
	} else {
		load("conntrack", states)
		r.set("--ctstate", states)
	}
	load("iprange", a.SrcRange+a.DstRange)
	r.set("--src-range", a.SrcRange)
	r.set("--dst-range", a.DstRange)
	load("set", a.MatchSet)
	if r.set("--match-set", a.MatchSet); a.MatchSet != "" {
		r = append(r, a.MatchSetFlags)
	}
	load("limit", a.Limit+a.LimitBurst)
	r.text("--limit", a.Limit)
	r.text("--limit-burst", a.LimitBurst)
	load("owner", a.UIDOwner)
	r.set("--uid-owner", a.UIDOwner)
	load("owner", a.GIDOwner)
	r.set("--gid-owner", a.GIDOwner)
	implied("REJECT", a.RejectWith)
	r.text("--reject-with", a.RejectWith)
	r.set(pick(a.IPVersion == "ipv6", "--icmpv6-type", "--icmp-type"), a.ICMPType)
	load("comment", a.Comment)
	r.text("--comment", a.Comment)
	return r, nil
}
