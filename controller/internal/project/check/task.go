package check

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/content"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/internal/diag"
)

// task checks what is written in the task itself.
func (c *Checker) task(t *playbook.Task) {
	c.module(t)
	c.conditions(t.ChangedWhen, t.FailedWhen, t.Until)
	c.settings(slices.Concat(t.DynamicArgs, []playbook.Setting{t.Name, t.Retries, t.Delay, t.Async, t.Poll}))
	if loop := t.Loop; loop != nil {
		c.value(loop.Items.Value, loop.Label.Value)
		c.conditions(loop.BreakWhen)
		if loop.Lookup != "" {
			c.mentions = append(c.mentions, mention{jinja.Use{Kind: jinja.LookupKind, Name: loop.Lookup}, loop.Items.Pos, true})
		}
	}
	c.value(t.Args)
	c.noteTask(t)
	defer c.sources.noteWrites(t)
	if t.Action.Kind == playbook.Bridged {
		c.bridgedParameters(t)
	} else {
		c.exclusive(t)
	}
	switch {
	case t.Action.Is("assert"):
		c.assertion(t)
	case t.Action.Is("include_vars"):
		c.varsFile(argument(t, cmp.Or(firstOf(t.Args, "file"), playbook.RawParams)), t.SearchPath)
	case t.Action.Spec != nil:
		c.parameters(t)
		c.toolOptions(t)
		switch t.Action.Name {
		case "template":
			c.templateTask(t)
		case "copy", "unarchive":
			c.fileSource(t)
		}
	}
	if changesFirewall(t) {
		c.Warn(diag.Errorf(t.Pos, "this task changes a firewall").
			WithHint("keep the agent's port (7411 unless you set another) open: with no SSH there is no other way in"))
	}
}

func firstOf(args *value.Dict, names ...string) string {
	if i := slices.IndexFunc(names, args.Has); i >= 0 {
		return names[i]
	}
	return ""
}

func argument(t *playbook.Task, name string) playbook.Setting {
	_, pos := t.Args.Where(name)
	return playbook.Setting{Value: t.Args.Value(name), Pos: cmp.Or(pos, t.Pos)}
}

// keywords checks what the task inherits, which differs with the way to it.
func (c *Checker) keywords(t *playbook.Task) {
	c.layers(t.Vars)
	c.settings(t.Defaults)
	if c.firstSight(t.Keywords) {
		c.connection(t.Connection)
		c.conditions(t.When)
		c.settings(t.Environment)
		c.notes.containers = append(c.notes.containers, t.Environment...)
		c.settings([]playbook.Setting{
			t.Become, t.BecomeUser, t.Connection, t.RemoteUser, t.DelegateTo, t.RunOnce, t.IgnoreErrors, t.CheckMode, t.Diff, t.NoLog, t.Notify,
		})
	}
}

// connection lists a kind of connection that is plainly named and not supported, and reports whether it was.
func (c *Checker) connection(s playbook.Setting) bool {
	kind, literal := s.Value.(string)
	if !literal || config.SupportsConnection(kind) {
		return false
	}
	c.use("connection", kind, Unsupported, s.Pos)
	return true
}

// connectionVariable only warns, since no task may go to the hosts that have it.
func (c *Checker) connectionVariable(vars *value.Dict) {
	const name = "ansible_connection"
	if kind, isSet := vars.Get(name); isSet {
		c.sources.localHosts = c.sources.localHosts || mayBeLocal(kind)
		if _, pos := vars.Where(name); c.connection(playbook.Setting{Value: kind, Pos: pos}) {
			c.Warn(diag.Errorf(pos, "the connection %s is not supported, so tasks fail on the hosts that have it", value.Str(kind)))
		}
	}
}

func (c *Checker) module(t *playbook.Task) {
	a := t.Action
	if t.Refusal != nil && a.Kind != playbook.Native && a.Kind != playbook.Engine {
		first := len(c.report.Warnings)
		c.Warn(t.Refusal) // Preflight makes it an error where the task is sure to run.
		if a.Kind == playbook.Unsupported && first < len(c.report.Warnings) {
			c.report.Warnings[first].family = c.report.Warnings[first].Hint // Modules that fail for one reason share it.
		}
	} else {
		c.Error(t.Refusal)
	}
	switch a.Kind {
	case playbook.Engine, playbook.Native:
		c.use("module", a.Name, Native, t.Pos)
	case playbook.AgentPlugin:
		c.use("module", a.Written, OnHosts, t.Pos)
	case playbook.Unsupported:
		c.use("module", a.Name, Unsupported, t.Pos)
	case playbook.Templated:
		c.value(a.Template)
	case playbook.Bridged:
		c.bridged("module", a.Name, cmp.Or(a.Module, a.ActionPlugin), t.Pos)
	}
}

func (c *Checker) bridged(kind, name string, plugin *content.Plugin, pos diag.Pos) {
	item := c.use(kind, name, Bridged, pos)
	if plugin == nil || item.File != "" {
		return
	}
	item.File, item.Shadowed = plugin.Path, plugin.Shadowed
	if _, err := c.Loader.Content().Core(); err != nil && filepath.Ext(plugin.Path) == ".py" {
		c.Warn(diag.Errorf(pos, "the %s %s is written in Python, and %w", kind, name, err).WithHint("install ansible-core on this machine"))
	}
	if len(plugin.Shadowed) > 0 && !c.sameContent(plugin.Path, plugin.Shadowed) {
		c.Warn(diag.Errorf(pos, "the %s %s comes from %s, which hides %s", kind, name, plugin.Path, strings.Join(plugin.Shadowed, ", ")))
	}
}

func (c *Checker) sameContent(path string, others []string) bool {
	text, _ := c.Files.Text(path)
	return !slices.ContainsFunc(others, func(other string) bool {
		otherText, _ := c.Files.Text(other)
		return otherText != text
	})
}

func (c *Checker) assertion(t *playbook.Task) {
	that := argument(t, "that")
	list, isList := that.Value.(*value.List)
	if !isList {
		c.conditions([]playbook.Condition{that})
	}
	for i, item := range list.Items() {
		c.conditions([]playbook.Condition{{Value: item, Pos: list.Where(i)}})
	}
}

var (
	firewalls       = []string{"iptables", "ip6tables", "iptables_state", "nftables", "ufw", "firewalld", "ferm", "netfilter-persistent"}
	firewallCommand = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)(^|[\s/;&|(])(ip6?tables(-legacy|-nft)?(-restore|\s.*(-[AIDFPRX]|--(append|insert|delete|flush|policy)))|` +
			`nft\s+(-f|add|insert|delete|flush|replace)|ufw\s+(--force\s+)?(enable|deny|reject|default|delete|reset|limit)|` +
			`firewall-cmd\s.*--(add|remove|set|reload|panic-on))\b`)
	})
)

func changesFirewall(t *playbook.Task) bool {
	_, module, _ := content.SplitName(t.Action.Name)
	switch module {
	case "command", "shell", "raw":
		return firewallCommand().MatchString(value.Str(t.Args.Value(cmp.Or(firstOf(t.Args, "cmd"), playbook.RawParams))))
	case "service", "systemd", "systemd_service":
		name, _ := t.Args.Value("name").(string)
		return slices.Contains(firewalls, strings.TrimSuffix(name, ".service")) &&
			t.Args.Value("state") != "stopped" && (t.Args.Has("state") || value.Truth(t.Args.Value("enabled")))
	}
	return slices.Contains(firewalls, module)
}
