package engine

import (
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/project/inventory"
	"github.com/drover-project/drover/controller/internal/run/factcache"
)

// openFactCache gives nil if facts are kept only in memory.
func openFactCache(cfg *config.Config, inv *inventory.Inventory, empty bool) (*factcache.Cache, error) {
	if cfg.FactCaching != "jsonfile" {
		return nil, nil
	}
	cache, err := factcache.Open(cfg)
	if err != nil || !empty {
		return cache, err
	}
	return cache, flush(cache, inv)
}

// FlushFacts clears the cached facts of the inventory's hosts.
func FlushFacts(cfg *config.Config, inv *inventory.Inventory) error {
	_, err := openFactCache(cfg, inv, true)
	return err
}

func flush(cache *factcache.Cache, inv *inventory.Inventory) error {
	hosts, err := inv.Match("all", "localhost")
	for _, host := range hosts {
		if err == nil {
			err = cache.Delete(host.Name)
		}
	}
	return err
}
