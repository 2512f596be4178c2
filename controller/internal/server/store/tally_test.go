package store

import (
	"maps"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

type savedResults map[string]*controllerv1.HostResult

func (s savedResults) save(tally *Tally) {
	for _, result := range tally.Take().Results {
		s[result.GetHost()] = result
	}
}

// However seldom progress is saved, no event is stored before its host, and the record ends the same.
func TestProgressThatIsSavedInPiecesAddsUp(t *testing.T) {
	results := rapid.SliceOf(rapid.Custom(func(t *rapid.T) *eventsv1.Event {
		result := &eventsv1.Result{Status: eventsv1.Status(rapid.Int32Range(1, 6).Draw(t, "status"))}
		host := rapid.SampledFrom([]string{"a", "b", "c", "d"}).Draw(t, "host")
		return &eventsv1.Event{Host: host, Kind: &eventsv1.Event_Result{Result: result}}
	}))
	for seed := range 100 {
		pieces, whole := NewTally(), NewTally()
		got, want := savedResults{}, savedResults{}
		end := &eventsv1.Event{Kind: &eventsv1.Event_RunEnded{RunEnded: &eventsv1.RunEnded{Cancelled: seed%2 == 0}}}
		for i, e := range append(results.Example(seed), end) {
			pieces.Add(e)
			whole.Add(e)
			if pieces.Urgent() || i%(seed%5+2) == 0 {
				got.save(pieces)
			}
			if e.GetHost() != "" && got[e.GetHost()] == nil {
				t.Fatalf("seed %d: event %d came before its host", seed, i)
			}
		}
		want.save(whole)
		if !maps.EqualFunc(got, want, func(a, b *controllerv1.HostResult) bool { return proto.Equal(a, b) }) {
			t.Errorf("seed %d: %v, not %v", seed, got, want)
		}
		if totals := TotalsOf(slices.Collect(maps.Values(got))); seed%2 == 0 && totals.GetOk()+totals.GetChanged() > 0 {
			t.Errorf("seed %d: a cancelled job's hosts are %v", seed, totals)
		}
	}
}

func TestANameKeepsEveryAgentThatItStoodFor(t *testing.T) {
	tally, got := NewTally(), savedResults{}
	for _, pair := range [][2]string{{"same", "same"}, {"alias", "real"}, {"alias", "real"}, {"moved", "moved"}, {"moved", "other"}} {
		tally.Expect(pair[0], pair[1])
	}
	got.save(tally)
	for name, want := range map[string][]string{"same": {"same"}, "alias": {"real"}, "moved": {"moved", "other"}} {
		if agents := AgentsOf(got[name]); !slices.Equal(agents, want) {
			t.Errorf("%s stood for %v", name, agents)
		}
	}
}
