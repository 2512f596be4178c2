package overlay

import (
	"testing"
	"time"
)

func TestTheCacheKeepsToItsLimitAndLetsTreesExpire(t *testing.T) {
	c := &Cache{Limit: 100}
	first := c.reserve(Key{Owner: "a"}, 40)
	second := c.reserve(Key{Owner: "b"}, 40)
	if first == second || c.reserve(Key{Owner: "a"}, 40) != first {
		t.Fatal("a tree must be shared by one owner, and with no other")
	}
	if c.reserve(Key{Owner: "c"}, 40) != nil {
		t.Fatal("a tree that is in use made way")
	}
	second.Release()
	first.Release()
	first.Release()
	if c.reserve(Key{Owner: "c"}, 101) != nil || len(c.trees) != 2 {
		t.Fatal("trees made way for one that can never fit")
	}
	if c.reserve(Key{Owner: "c"}, 40) == nil || c.trees[Key{Owner: "a"}] == nil || c.size != 80 {
		t.Fatalf("the oldest tree alone should have made way: %v", c.trees)
	}
	c.Expire(time.Now().Add(2 * life))
	if c.trees[Key{Owner: "c"}] == nil || c.size != 40 {
		t.Fatalf("the tree that is in use alone should be left: %v", c.trees)
	}
}
