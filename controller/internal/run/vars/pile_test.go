package vars

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/project/config"
)

func TestAPileReadsAsOneDict(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var p pile
	want := value.NewDict(0)
	authored := map[string]bool{}
	for step := range 3000 {
		top := Layer{Vars: value.NewDict(0), Data: true, authored: map[string]bool{}}
		for range 1 + random.IntN(3) {
			name := fmt.Sprint("v", random.IntN(1000))
			top.Vars.Set(name, step)
			authored[name] = random.IntN(2) == 0
			top.authored[name] = authored[name]
		}
		want.Update(top.Vars)
		p = p.with(top)
		if len(p) > 7 {
			t.Fatalf("%d variables take %d layers", want.Len(), len(p))
		}
		if step%100 != 0 {
			continue
		}
		scope := &Scope{store: &Store{Config: &config.Config{}}, layers: p, reading: new(reading)}
		if names := scope.Names(); !slices.Equal(value.ListOf(names[:len(names)-2]).Items(), want.Keys()) {
			t.Fatalf("step %d: the names are out of order", step)
		}
		for name, v := range want.All() {
			var got value.Value
			byUser := scope.Authored(func() { got, _ = scope.Var(name.(string)) })
			if got != v || byUser != authored[name.(string)] {
				t.Fatalf("step %d: %s is %v, and not %v; authored: %v", step, name, got, v, byUser)
			}
		}
	}
}

func TestAddedFactsReadAsIfGatheredAtOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var l learned
	l.setFacts(nil)
	all := value.NewDict(0)
	for step := range 600 {
		more := value.DictOf(fmt.Sprint([]string{"", "ansible_"}[random.IntN(2)], "f", random.IntN(400)), step)
		all.Update(more)
		l.addFacts(more)
		if value.Repr(l.facts) != value.Repr(all) || value.Repr(l.named.Dict("ansible_facts")) != value.Repr(WithoutPrefix(all)) {
			t.Fatalf("step %d: the facts differ", step)
		}
	}
}
