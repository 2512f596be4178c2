package task

import (
	"cmp"
	"slices"
	"strings"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/hosts/sshargs"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/vars"
)

// findRelay says which relay a target is reached through: the one that drover_via names, or else an SSH proxy.
func (c *connection) findRelay(target *remote.Target, sshArgs string, settings *config.Config) {
	if slices.Contains(c.behind, target.Name) {
		return // The relays go in a circle, which the dialer reports.
	}
	setting := c.variable("drover_via")
	if !setting.IsSet() {
		c.findProxy(target, sshArgs, settings)
		return
	}
	name := strings.TrimSpace(c.vars.Text(setting, ""))
	if name == target.Name && len(c.behind) > 0 {
		return // What is set for all hosts is not meant for their relay.
	}
	if name != "" {
		target.Via = c.relay(name, target.Name, settings)
	}
	target.Direct = target.Via == nil
}

func (c *connection) findProxy(target *remote.Target, sshArgs string, settings *config.Config) {
	proxy := sshargs.ProxyOf(sshArgs)
	var via *remote.Target
	for _, host := range proxy.Hosts {
		name := c.scope.HostAt(host)
		if name == target.Name {
			if via == nil {
				return // What is set for all hosts is not meant for their proxy.
			}
			break
		}
		hop := c.relay(name, target.Name, settings)
		if hop != nil && via != nil {
			hop.Via = via
			hop.SSHProxy = proxy.Name
		}
		via = hop
	}
	target.Via = via
	target.SSHProxy = proxy.Name
}

// sshArgs is all that Ansible would give ssh, in its order.
func (c *connection) sshArgs(settings *config.Config) string {
	return strings.TrimSpace(strings.Join([]string{
		c.vars.Text(c.variable("ansible_ssh_args"), settings.SSHArgs),
		c.vars.Text(c.variable("ansible_ssh_common_args"), settings.SSHCommonArgs),
		c.vars.Text(c.variable("ansible_ssh_extra_args"), settings.SSHExtraArgs),
	}, " "))
}

// relay reads a relay's own variables. It is nil for this machine, from which no relay is needed.
func (c *connection) relay(name, behind string, settings *config.Config) *remote.Target {
	scope, err := c.scope.OfHost(name)
	if err != nil {
		c.vars.Err = cmp.Or(c.vars.Err, err)
		return nil
	}
	keywords := vars.Keywords{Renderer: c.vars.Renderer.For(scope)}
	own := connection{scope: scope, vars: keywords, keywords: keywords, behind: append(slices.Clip(c.behind), behind)}
	relay := own.target(name, &playbook.Task{Keywords: &playbook.Keywords{}}, settings)
	c.vars.Err = cmp.Or(c.vars.Err, own.vars.Err)
	if relay.IsLocal() {
		return nil
	}
	return &relay
}
