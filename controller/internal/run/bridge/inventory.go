package bridge

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// Inventory runs the inventory plugin that a file configures. It gets what earlier
// sources have given, and returns what it adds, both in the shape of a script's listing.
func (b *Bridge) Inventory(ctx context.Context, path string, earlier *value.Dict) (*value.Dict, error) {
	for _, dir := range []string{filepath.Dir(path), b.Config.PlaybookDir, "."} {
		if dir, err := filepath.Abs(dir); err == nil {
			b.Content.AddDir(dir)
		}
	}
	answer, err := b.call(ctx, &call{codec: codec{authored: true}, request: value.DictOf("op", "inventory", "path", path, "earlier", earlier)})
	if err != nil {
		return nil, fmt.Errorf("the inventory plugin failed: %w", err)
	}
	listing, _ := answer.(*value.Dict)
	return listing, nil
}
