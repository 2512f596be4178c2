package task

import (
	"cmp"
	"context"
	"strings"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/hosts/sshargs"
	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/vars"
	"github.com/drover-project/drover/internal/diag"
)

// route is where a task's modules run, as whom, and in what environment.
type route struct {
	target     remote.Target
	user       string
	become     remote.Become
	openFiles  int
	env        []string
	loginShell string // If set, env starts from what its profile sets.
	connection connection
	// allowLockout says that the user means to stop the agent, or to shut its port.
	allowLockout bool
}

// findRoute works the route out when it is first needed: debug and set_fact never do.
func (a *attempt) findRoute(ctx context.Context) (*route, error) {
	if a.route != nil {
		return a.route, nil
	}
	host, scope, renderer := a.Host, a.scope, a.renderer
	if a.delegate != nil {
		var err error
		if scope, err = a.scopeOf(ctx, a.delegate); err != nil {
			return nil, err
		}
		host, renderer = a.delegate, a.renderer.For(scope)
	}
	c := connection{scope: scope, vars: vars.Keywords{Renderer: renderer}, keywords: vars.Keywords{Renderer: a.renderer}}
	r := &route{target: c.target(host.Name, a.task, a.Config)}
	if !r.target.IsLocal() {
		if a.isBehindAlias(ctx, &c, r.target.Alias) {
			r.target.Alias = ""
		}
		r.user = c.text(a.task.RemoteUser, a.Config.RemoteUser, "ansible_ssh_user", "ansible_user")
	}
	c.enterContainer(r)
	if c.vars.Bool(c.variable("ansible_become"), c.keywords.Bool(a.task.Become, a.Config.Become)) {
		if err := a.become(ctx, r, &c); err != nil {
			return nil, cmp.Or(c.vars.Err, c.keywords.Err, err)
		}
	}
	r.allowLockout = c.vars.Bool(c.variable(remote.AllowLockoutVariable), false)
	r.openFiles = c.vars.Int(c.variable("ansible_python_module_rlimit_nofile"), a.Config.ModuleOpenFiles)
	env, err := a.environment()
	if err = cmp.Or(c.vars.Err, c.keywords.Err, err); err != nil {
		return nil, err
	}
	a.step.noteEnvironment(env)
	if r.loginShell != "" {
		if r.env, err = a.loginEnvironment(ctx, r, r.loginShell); err != nil {
			return nil, err
		}
	}
	r.env = append(r.env, env...)
	r.connection, a.route = c, r
	return r, nil
}

// isBehindAlias says that ansible_host names another host of the inventory, whose SSH is on another
// port. That one is a gateway, and its agent must not be taken for this host's.
func (a *attempt) isBehindAlias(ctx context.Context, c *connection, alias string) bool {
	if alias == "" || a.Store.Inventory.Host(alias) == nil {
		return false
	}
	scope, err := a.scopeOf(ctx, a.Store.Host(alias))
	if err != nil {
		return true
	}
	gateway := connection{scope: scope, vars: vars.Keywords{Renderer: a.renderer.For(scope)}}
	return c.sshPort() != gateway.sshPort()
}

func (c *connection) sshPort() int {
	return c.vars.Int(c.variable("ansible_ssh_port", "ansible_port"), 22)
}

// connection reads settings that the target's variables give, or else the task's keywords.
type connection struct {
	scope          *vars.Scope
	vars, keywords vars.Keywords
	behind         []string // For a relay, the hosts that are reached through it.
}

// variable returns the first of the variables that is set.
func (c *connection) variable(names ...string) playbook.Setting {
	for _, name := range names {
		if v, ok := c.scope.Explicit(name); ok {
			pos, _ := c.scope.Origin(name)
			return playbook.Setting{Value: v, Pos: pos}
		}
	}
	return playbook.Setting{}
}

func (c *connection) text(keyword playbook.Setting, fallback string, names ...string) string {
	return c.vars.Text(c.variable(names...), c.keywords.Text(keyword, fallback))
}

func (c *connection) target(name string, task *playbook.Task, settings *config.Config) remote.Target {
	retries := -1
	if settings.IsSet("SSH_RETRIES") {
		retries = settings.Retries
	}
	target := remote.Target{
		Name:           name,
		Address:        c.vars.Text(c.variable("ansible_ssh_host", "ansible_host"), ""),
		Port:           c.vars.Int(c.variable("drover_port"), 0),
		AgentName:      c.vars.Text(c.variable("drover_agent_name"), ""),
		Retries:        c.vars.Int(c.variable("ansible_ssh_retries"), retries),
		ConnectTimeout: c.vars.Seconds(c.variable("ansible_ssh_timeout", "ansible_timeout"), settings.Timeout),
	}
	if literal, ok := c.scope.Literal("ansible_host"); ok {
		target.Alias = literal
	}
	kind := config.ShortName(c.text(task.Connection, settings.Transport, "ansible_connection"))
	if kind == "local" {
		target.Connection = remote.Local
	}
	c.findContainer(&target, kind, settings)
	if !config.SupportsConnection(kind) && c.vars.Err == nil {
		pos := cmp.Or(c.variable("ansible_connection").Pos, task.Connection.Pos)
		c.vars.Err = diag.Errorf(pos, "the connection '%s' is not supported", kind).
			WithHint("Drover reaches hosts through their agents; remove the setting, or use local, docker, podman, buildah or chroot")
	}
	if target.Connection == remote.Agent {
		args := c.sshArgs(settings)
		c.findRelay(&target, args, settings)
		target.SSHAgent = sshargs.ForwardAgent(args)
	}
	return target
}

func (a *attempt) environment() ([]string, error) {
	var env []string
	for _, setting := range a.task.Environment {
		k := vars.Keywords{Renderer: a.renderer}
		if a.task.Action.Traits().GathersFacts {
			setting.Value = a.withoutUndefined(setting.Value)
		}
		dicts := k.List(setting)
		for _, each := range dicts {
			if each == "" {
				continue
			}
			for name, v := range k.Dict(playbook.Setting{Value: each, Pos: setting.Pos}).All() {
				if text := value.Str(name); text == "" || strings.ContainsAny(text, "=\x00") {
					return nil, diag.Errorf(setting.Pos, "%s can't be the name of an environment variable", value.Repr(name))
				}
				env = append(env, value.Str(name)+"="+value.Str(v))
			}
		}
		if k.Err != nil {
			return nil, k.Err
		}
	}
	return env, nil
}

// withoutUndefined drops what an environment takes from facts, which gathering can't have yet.
func (a *attempt) withoutUndefined(raw value.Value) value.Value {
	undefined := func(v value.Value) bool {
		_, err := a.renderer.Resolve(v)
		return jinja.IsUndefined(err)
	}
	if !undefined(raw) {
		return raw
	}
	kept := value.NewDict(0)
	if written, isDict := raw.(*value.Dict); isDict {
		for name, v := range written.All() {
			if !undefined(v) {
				kept.Set(name, v)
			}
		}
	}
	return kept
}
