package bridge

import (
	"context"
	"fmt"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/content"
	"github.com/drover-project/drover/controller/internal/project/inventory"
)

// VarsPlugins runs the user's and collections' vars plugins, until ctx ends.
func (b *Bridge) VarsPlugins(ctx context.Context) inventory.VarsPlugins { return varsPlugins{b, ctx} }

type varsPlugins struct {
	bridge *Bridge
	ctx    context.Context
}

func (p varsPlugins) HasOwn() bool { return len(p.bridge.Content.Files(content.Vars)) > 0 }

func (p varsPlugins) Watch(changed func()) { p.bridge.Content.WatchVarsPlugins(changed) }

func (p varsPlugins) Vars(q inventory.VarsQuery) ([]inventory.Layer, error) {
	var own []string
	if q.Own {
		own = p.bridge.Content.Files(content.Vars)
	}
	answer, err := p.bridge.call(p.ctx, &call{codec: codec{authored: true}, request: value.DictOf(
		"op", "vars", "own", value.ListOf(own), "enabled", value.ListOf(q.Enabled),
		"path", q.Dir, "entities", q.Entities, "host", q.Host, "groups", value.ListOf(q.Groups),
	)})
	if err != nil {
		return nil, fmt.Errorf("a vars plugin failed: %w", err)
	}
	var layers []inventory.Layer
	byPlugin, _ := answer.(*value.Dict)
	for name, given := range byPlugin.All() {
		if vars, _ := given.(*value.Dict); vars.Len() > 0 {
			layers = append(layers, inventory.Layer{Label: "vars plugin " + value.Str(name), Vars: value.Freeze(vars)})
		}
	}
	return layers, nil
}
