package engine

import "github.com/drover-project/drover/controller/internal/factcache"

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
	hosts, err := e.deps.Inventory.Match("all", "localhost")
	for _, host := range hosts {
		if err == nil {
			err = cache.Delete(host.Name)
		}
	}
	return err
}
