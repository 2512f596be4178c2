package store

import (
	"testing"
	"time"

	"github.com/drover-project/drover/internal/testkit"
)

func TestASlowRoundDoesNotUndoALaterSighting(t *testing.T) {
	eachDatabase(t, func(t *testing.T, s *Store) {
		ctx := testkit.Context(t)
		problemAfter := func(seen Sighting) string {
			must(t, s.NoteHosts(ctx, []Sighting{seen}))
			hosts, err := s.Hosts(ctx)
			must(t, err)
			return hosts[0].GetProblem()
		}
		problemAfter(Sighting{Name: "nat1", Version: "1"})
		if problem := problemAfter(Sighting{Name: "nat1", Problem: "old", Failed: time.Now().Add(-time.Hour)}); problem != "" {
			t.Errorf("a host that was seen since has the problem %q", problem)
		}
		if problem := problemAfter(Sighting{Name: "nat1", Problem: "new", Failed: time.Now()}); problem != "new" {
			t.Errorf("its latest problem is %q", problem)
		}
	})
}
