package bridge

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/inventory"
)

// Inventory runs an inventory plugin, and returns what it adds in the shape of a script's listing.
func (b *Bridge) Inventory(ctx context.Context, q inventory.PluginQuery, extraVars *value.Dict) (*value.Dict, error) {
	for _, dir := range []string{filepath.Dir(q.Path), b.Config.PlaybookDir, "."} {
		if dir, err := filepath.Abs(dir); err == nil {
			b.Content.AddDir(dir)
		}
	}
	request := value.DictOf("op", "inventory", "path", q.Path, "candidates", value.ListOf(q.Candidates), "earlier", q.Earlier)
	request.Set("extra_vars", extraVars.Clone())
	answer, err := b.call(ctx, &call{codec: codec{authored: true}, request: request})
	if err != nil {
		return nil, fmt.Errorf("the inventory plugin failed: %w", err)
	}
	listing, _ := answer.(*value.Dict)
	return listing, nil
}
