package task

import (
	"cmp"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/withheld"
	"github.com/drover-project/drover/internal/diag"
	"github.com/drover-project/drover/internal/py/shlex"
)

// findContainer reads the variables of the connection, if it is one that enters a container or a chroot.
func (c *connection) findContainer(target *remote.Target, connection string, settings *config.Config) {
	kind := config.ContainerKind(connection)
	if kind == "" {
		return
	}
	text := func(name, fallback string) string { return c.vars.Text(c.variable("ansible_"+kind+"_"+name), fallback) }
	box := &remote.Container{
		Name:  cmp.Or(text("host", ""), target.Address, target.Name),
		Agent: c.vars.Text(c.variable("drover_agent_program"), ""),
	}
	target.Connection = remote.Connection(kind)
	target.Container = box
	var extraArgs string
	switch target.Connection {
	case remote.Docker:
		box.Program = kind
		box.Dir = text("working_dir", settings.DockerDir)
		box.Privileged = c.vars.Bool(c.variable("ansible_docker_privileged"), settings.DockerPrivileged)
		extraArgs = text("extra_args", settings.DockerArgs)
	case remote.Podman:
		box.Program = text("executable", settings.PodmanProgram)
		box.Dir = text("working_directory", "")
		extraArgs = text("extra_args", settings.PodmanArgs)
	case remote.Buildah:
		box.Program = text("executable", settings.BuildahProgram)
		box.Dir = text("working_directory", settings.BuildahDir)
		extraArgs = text("extra_args", settings.BuildahArgs)
		if commit := c.variable("ansible_buildah_auto_commit"); c.vars.Bool(commit, false) {
			c.vars.Err = diag.Errorf(commit.Pos, "ansible_buildah_auto_commit is not supported").
				WithHint("remove it, and run `buildah commit` in a task on localhost")
		}
	default:
		box.Program = text("exe", settings.ChrootProgram)
		if withheld.InJob() { // The folder's path could lead into the copy, and the real one would stay as it is.
			c.vars.Err = diag.Errorf(c.variable("ansible_connection").Pos,
				"%s has the connection chroot, which a plan or a server's job can't use", target.Name).
				WithHint("use drover play, without --server")
		}
	}
	var err error
	if box.Args, err = shlex.Split(extraArgs); err != nil && c.vars.Err == nil {
		c.vars.Err = diag.Errorf(c.variable("ansible_"+kind+"_extra_args").Pos, "the extra arguments for %s can't be read: %w", kind, err)
	}
}

// enterContainer adjusts a route for what the container's own variables say of its user and environment.
func (c *connection) enterContainer(r *route) {
	switch r.target.Connection {
	case remote.Agent, remote.Local:
		return
	case remote.Chroot:
		r.user = "" // As in Ansible, nobody logs in to a chroot.
		return
	case remote.Docker:
		r.user = c.vars.Text(c.variable("ansible_docker_user"), r.user)
	}
	for name, v := range c.vars.Dict(c.variable("ansible_" + string(r.target.Connection) + "_extra_env")).All() {
		r.env = append(r.env, value.Str(name)+"="+value.Str(v))
	}
}
