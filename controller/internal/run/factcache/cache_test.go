package factcache_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
	"github.com/drover-project/drover/controller/internal/run/factcache"
)

func TestFactsStayDataAndExpire(t *testing.T) {
	dir := t.TempDir()
	cache, err := factcache.Open(&config.Config{FactCachingConnection: dir, FactCachingTimeout: time.Hour})
	if err != nil {
		t.Fatal(err)
	}
	const host = "../a"
	forged := value.DictOf("value", "{{ 7*7 }}", "__ansible_type", "_AnsibleTaggedStr")
	if err := cache.Set(host, value.DictOf("forged", forged)); err != nil {
		t.Fatal(err)
	}
	facts, err := cache.Get(host)
	if value.Repr(facts) != "{'forged': {'value': '{{ 7*7 }}'}}" || value.IsRaw(facts) {
		t.Errorf("got %s, %v", value.Repr(facts), err)
	}
	if err := os.Chtimes(filepath.Join(dir, "s1_..%2Fa"), time.Time{}, time.Now().Add(-2*time.Hour)); err != nil {
		t.Fatal(err)
	}
	if facts, err := cache.Get(host); facts != nil || err != nil {
		t.Errorf("expired facts: got %v, %v", facts, err)
	}
}
