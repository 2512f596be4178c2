package value

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestExtendingAnyVersionLeavesTheOthers(t *testing.T) {
	type version struct {
		list, wantList *List
		dict, wantDict *Dict
	}
	rapid.Check(t, func(t *rapid.T) {
		first := version{wantList: NewList(), wantDict: NewDict(0)}
		for i := range worthSharing + 1 {
			first.wantList.Append(i)
			first.wantDict.Set(i, i)
		}
		first.wantDict.Delete(7)
		first.list, first.dict = Freeze(first.wantList.Clone()), Freeze(first.wantDict.Clone())
		versions := []version{first}
		for step := range 40 {
			from := versions[max(0, len(versions)-1-rapid.SampledFrom([]int{0, 0, 0, 1, 5}).Draw(t, "back"))]
			more := NewDict(0)
			for _, n := range rapid.SliceOfN(rapid.IntRange(0, 400), 0, 8).Draw(t, "keys") {
				more.Set([]Value{n, fmt.Sprint(n)}[n%2], NewList(step))
			}
			next := version{wantList: NewList(slices.Concat(from.wantList.Items(), more.Keys())...), wantDict: from.wantDict.Clone()}
			next.wantDict.Update(more)
			next.list, _ = from.list.Extended(NewList(more.Keys()...))
			next.dict, _ = from.dict.Extended(more)
			versions = append(versions, next)
		}
		for _, v := range versions {
			changed, want := v.dict.Clone(), v.wantDict.Clone()
			for _, d := range []*Dict{changed, want} {
				d.Delete(d.Keys()[d.Len()-1])
				d.Set("new", 1)
			}
			if got, want := Repr(Tuple{v.list, v.dict, changed}), Repr(Tuple{v.wantList, v.wantDict, want}); got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
			for _, d := range []*Dict{v.dict, changed} {
				for i, key := range d.Keys() {
					if d.find(key) != i || d.Has("absent") {
						t.Fatalf("the key %v is not found at %d", key, i)
					}
				}
			}
		}
	})
}

func TestOnlyPlainDataIsShared(t *testing.T) {
	large := Freeze(NewList(make([]Value, worthSharing)...))
	cycle := NewList()
	cycle.Append(cycle)
	for i, item := range []Value{Omit{}, &Undefined{}, &Template{}, Tuple{}, cycle, Freeze(NewList(&Template{}))} {
		if _, ok := large.Extended(NewList(DictOf("a", item))); ok {
			t.Errorf("item %d was taken as plain data", i)
		}
	}
	own := DictOf("a", 1)
	if longer, ok := large.Extended(NewList(own)); !ok || own.Frozen() || !IsFrozen(longer.At(worthSharing)) {
		t.Error("what is added must be a frozen copy")
	}
}
