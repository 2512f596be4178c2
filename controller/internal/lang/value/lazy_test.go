package value

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"
)

func TestALargeLazyCopyResolvesOnceAndLeavesTheOriginal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		list, dict := NewList(), NewDict(0)
		for i := range worthSharing {
			list.Append(&Template{Source: fmt.Sprint(i)})
			dict.Set(i, &Template{Source: fmt.Sprint(i)})
		}
		Freeze(Tuple{list, dict})
		resolved := map[Value]bool{}
		resolve := func(v Value) Value {
			if resolved[v] {
				t.Fatalf("%v was resolved twice", v)
			}
			resolved[v] = true
			return v.(*Template).Source
		}
		l, d := list.Lazy(resolve), dict.Lazy(resolve)
		for _, i := range rapid.SliceOfN(rapid.IntRange(0, 20), 0, 20).Draw(t, "reads") {
			if v, _ := d.Lookup(i); v != fmt.Sprint(i) || l.At(i) != v {
				t.Fatalf("item %d is %v and %v", i, l.At(i), v)
			}
		}
		switch rapid.IntRange(0, 3).Draw(t, "then") {
		case 0:
			l, d = l.Clone(), d.Clone()
		case 1:
			l.Append(0)
			d.Set(30, 0)
		case 2:
			l.Remove(30)
			d.Delete(30)
		}
		if Freeze(Tuple{l, d}); l.At(3) != "3" || d.entries[3].val != "3" || IsRaw(l.At(40)) {
			t.Fatal("freezing left an item raw")
		}
		for i := range worthSharing {
			if v, _ := dict.Lookup(i); !IsRaw(v) || !IsRaw(list.At(i)) {
				t.Fatalf("item %d of the original has changed", i)
			}
		}
	})
}

func TestAListThatIsSearchedOftenIsIndexed(t *testing.T) {
	list := Freeze(NewList(append(make([]Value, worthSharing), "a", 1)...))
	for range searchesPerIndex {
		list.HasText("a")
	}
	for text, want := range map[string]bool{"a": true, "1": false, "": false} {
		if has, known := list.HasText(text); !known || has != want {
			t.Errorf("%q gives %v, %v", text, has, known)
		}
	}
	if _, known := list.Clone().HasText("a"); known {
		t.Error("a copy, which may change, kept the index")
	}
}
