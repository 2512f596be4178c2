package bridge

import (
	"context"
	"fmt"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/run/vars"
)

// FactCache keeps facts with the cache plugin that fact_caching names, until ctx ends.
func (b *Bridge) FactCache(ctx context.Context) vars.FactCache { return factCache{b, ctx} }

type factCache struct {
	bridge *Bridge
	ctx    context.Context
}

func (c factCache) Get(host string) (*value.Dict, error) { return c.ask("get", host, nil) }

func (c factCache) Set(host string, facts *value.Dict) error {
	_, err := c.ask("set", host, facts)
	return err
}

func (c factCache) Delete(host string) error {
	_, err := c.ask("delete", host, nil)
	return err
}

func (c factCache) ask(method, host string, facts value.Value) (*value.Dict, error) {
	b := c.bridge
	if err := b.caching.Acquire(c.ctx, 1); err != nil {
		return nil, err
	}
	defer b.caching.Release(1)
	request := value.DictOf("op", "facts", "name", b.Config.FactCaching, "method", method, "host", host, "facts", facts)
	answer, err := b.call(c.ctx, &call{request: request})
	if err != nil {
		return nil, fmt.Errorf("the fact cache %s failed: %w", b.Config.FactCaching, err)
	}
	found, _ := answer.(*value.Dict)
	return value.Freeze(found), nil
}
