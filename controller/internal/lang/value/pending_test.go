package value

import "testing"

func TestAListMadeLaterIsMadeOnceAndOnlyIfRead(t *testing.T) {
	walks := 0
	list := ListLater("a b", func(yield func(string) bool) {
		walks++
		_ = yield("a") && yield("b")
	})
	result := Thaw(Freeze(DictOf("lines", list, "rc", 0))).(*Dict)
	if result.Value("rc") != 0 || list.Len() != 2 || walks != 1 {
		t.Fatalf("%d items after %d walks", list.Len(), walks)
	}
	changed := result.Value("lines").(*List)
	changed.Append("c")
	if got := Repr(changed) + Repr(list); got != "['a', 'b', 'c']['a', 'b']" || walks != 2 {
		t.Errorf("%s after %d walks", got, walks)
	}
}
