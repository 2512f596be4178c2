package bridge

import (
	"context"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// RunCallbacks keeps a worker to itself until the plugins have had the run's last event.
// The worker asks serve for events, and tells it what comes of them.
func (b *Bridge) RunCallbacks(ctx context.Context, about *value.Dict, serve func(question string, args *value.Dict) (value.Value, error)) error {
	_, err := b.call(ctx, &call{request: value.DictOf("op", "callbacks", "about", about), serve: serve})
	return err
}
