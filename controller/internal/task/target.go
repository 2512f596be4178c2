package task

import (
	"github.com/drover-project/drover/controller/internal/config"
	"github.com/drover-project/drover/controller/internal/jinja"
	"github.com/drover-project/drover/controller/internal/playbook"
	"github.com/drover-project/drover/controller/internal/remote"
	"github.com/drover-project/drover/controller/internal/vars"
)

// TargetOf says how a host is reached by its variables alone, outside any task.
func TargetOf(name string, scope *vars.Scope, renderer *jinja.Renderer, settings *config.Config) (remote.Target, error) {
	c := connection{scope: scope, vars: vars.Keywords{Renderer: renderer}, keywords: vars.Keywords{Renderer: renderer}}
	target := c.target(name, &playbook.Task{Keywords: &playbook.Keywords{}}, settings)
	return target, c.vars.Err
}
