package store

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/testkit"
)

func TestOnlyAJobThatIsStillParkedIsQueuedAgain(t *testing.T) {
	eachDatabase(t, func(t *testing.T, s *Store) {
		ctx := testkit.Context(t)
		started, waiting, cancelled := running(t, s, time.Hour), running(t, s, time.Hour), running(t, s, time.Hour)
		for _, claim := range []Claim{started, waiting, cancelled} {
			must(t, s.Park(ctx, claim))
			_, err := s.Lock(ctx, claim, []string{"h"})
			must(t, err)
		}
		must(t, s.Cancel(ctx, cancelled.GetId(), "me"))
		if job, err := s.Job(ctx, waiting.GetId()); err != nil || !job.GetWaitingForHosts() {
			t.Errorf("the waiting job: %v, %v", job, err)
		}
		lost, err := s.MarkLost(ctx, true)
		must(t, err)
		if len(lost) != 2 || slices.Contains(lost, waiting.GetId()) {
			t.Errorf("lost: %v", lost)
		}
		_, spec, err := s.Claim(ctx, waiting.GetId(), "another", time.Hour)
		if err != nil || len(spec.GetPlaybooks()) != 1 {
			t.Errorf("the second claim: %v, %v", spec, err)
		}
		if _, err := s.Lock(ctx, waiting, []string{"h"}); !errors.Is(err, ErrNotHeld) {
			t.Errorf("the first claim got %v", err)
		}
	})
}
