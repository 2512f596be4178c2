package task

import (
	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/lang/jinja"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/playbook"
	"github.com/drover-project/drover/controller/internal/run/vars"
)

// TargetOf says how a host is reached by its variables alone, outside any task.
func TargetOf(name string, scope *vars.Scope, renderer *jinja.Renderer, settings *config.Config) (remote.Target, error) {
	c := connection{scope: scope, vars: vars.Keywords{Renderer: renderer}, keywords: vars.Keywords{Renderer: renderer}}
	target := c.target(name, &playbook.Task{Keywords: &playbook.Keywords{}}, settings)
	return target, c.vars.Err
}
