package engine

import (
	"context"

	"github.com/drover-project/drover/controller/internal/project/inventory"
	"github.com/drover-project/drover/controller/internal/run/bridge"
	"github.com/drover-project/drover/controller/internal/run/factcache"
	"github.com/drover-project/drover/controller/internal/run/vars"
)

// factCache returns nil if facts last only for the run.
func factCache(ctx context.Context, python *bridge.Bridge) (vars.FactCache, error) {
	switch python.Config.FactCaching {
	case "memory":
		return nil, nil
	case "jsonfile":
		return factcache.Open(python.Config)
	}
	return python.FactCache(ctx), nil
}

func (e *Engine) openFactCache(ctx context.Context) (err error) {
	e.Content.AddPlaybooks(e.options.Playbooks) // The cache plugin may be beside one.
	e.store.Cache, err = factCache(ctx, e.python)
	if err == nil && e.store.Cache != nil && e.deps.Journal.Rehearsing() {
		e.store.Cache = unwrittenCache{e.store.Cache}
		if e.options.FlushCache {
			e.store.Cache = nil
		}
		return nil
	}
	if err != nil || !e.options.FlushCache {
		return err
	}
	return FlushFacts(ctx, e.python, e.deps.Inventory)
}

// FlushFacts clears the cached facts of the inventory's hosts.
func FlushFacts(ctx context.Context, python *bridge.Bridge, hosts *inventory.Inventory) error {
	cache, err := factCache(ctx, python)
	if cache == nil || err != nil {
		return err
	}
	all, err := hosts.Match("all", "localhost")
	for _, host := range all {
		if err == nil {
			err = cache.Delete(host.Name)
		}
	}
	return err
}
