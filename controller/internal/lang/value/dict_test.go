package value

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/drover-project/drover/internal/diag"
)

// model is a Dict beside what it should hold.
type model struct {
	dict  *Dict
	keys  []int
	lines map[int]int // Each key's value, which is also its line.
}

func (m model) check(t *rapid.T) {
	if got, want := Repr(NewList(m.dict.Keys()...)), Repr(ListOf(m.keys)); got != want {
		t.Fatalf("the keys are %s, want %s", got, want)
	}
	for key := range 3 * scanLimit {
		v, ok := m.dict.Lookup(float64(key))
		_, pos := m.dict.Where(key)
		if line, want := m.lines[key]; ok != want || ok && (v != line || pos.Line != line) {
			t.Fatalf("key %d gives %v, %v at %v, want %d", key, v, ok, pos, line)
		}
	}
}

func TestCopiesOfADictAreIndependent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		models := []model{{NewDict(0), nil, map[int]int{}}}
		for line, key := range rapid.SliceOfN(rapid.IntRange(0, 3*scanLimit-1), 30, 300).Draw(t, "keys") {
			m := &models[len(models)-1]
			switch step := rapid.IntRange(0, 13).Draw(t, "step"); step {
			case 7, 8:
				if step == 8 {
					Freeze(m.dict)
				}
				models = append(models, model{m.dict.Clone(), slices.Clone(m.keys), maps.Clone(m.lines)})
			case 9, 10, 11, 12, 13:
				m.dict.Delete(key)
				delete(m.lines, key)
				m.keys = slices.DeleteFunc(m.keys, func(k int) bool { return k == key })
			default:
				pos := diag.Pos{File: "f", Line: line}
				m.dict.SetAt(key, line, pos, pos)
				if m.lines[key] = line; !slices.Contains(m.keys, key) {
					m.keys = append(m.keys, key)
				}
			}
		}
		for _, m := range models {
			m.check(t)
		}
	})
}

func TestThawLeavesTheOriginal(t *testing.T) {
	shared := Freeze(DictOf("inner", DictOf("list", NewList(1))))
	own, _ := Thaw(shared).(*Dict)
	list, _ := own.Dict("inner").Value("list").(*List)
	list.Append(2)
	if got := Repr(Tuple{shared, own}); got != "({'inner': {'list': [1]}}, {'inner': {'list': [1, 2]}})" {
		t.Error(got)
	}
}

func TestNilContainersReadAsEmpty(t *testing.T) {
	for _, v := range []Value{(*Dict)(nil), (*List)(nil)} {
		if IsRaw(v) || Truth(v) || !IsFrozen(v) || IsFrozen(Thaw(v)) {
			t.Errorf("a nil %T is not an empty, frozen container", v)
		}
	}
}
