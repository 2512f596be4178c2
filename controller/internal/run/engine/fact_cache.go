package engine

import "github.com/drover-project/drover/controller/internal/run/factcache"

func (e *Engine) openFactCache() error {
	if e.deps.Config.FactCaching != "jsonfile" {
		return nil
	}
	cache, err := factcache.Open(e.deps.Config)
	if err != nil {
		return err
	}
	e.store.Cache = cache
	if !e.options.FlushCache {
		return nil
	}
	return FlushFacts(e.deps)
}

// FlushFacts clears the cached facts of the inventory's hosts.
func FlushFacts(deps Deps) error {
	cache, err := factcache.Open(deps.Config)
	if cache == nil || err != nil {
		return err
	}
	hosts, err := deps.Inventory.Match("all", "localhost")
	for _, host := range hosts {
		if err == nil {
			err = cache.Delete(host.Name)
		}
	}
	return err
}
