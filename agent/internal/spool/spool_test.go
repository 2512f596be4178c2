package spool

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

var (
	quarter = make([]byte, Limit/4)
	last    = &agentv1.RunResponse{Event: &modulev1.Event{Outcome: &modulev1.Outcome{}}}
)

// numbered is an event that says which it is, and takes up size bytes more.
func numbered(n, size int) *agentv1.RunResponse {
	return &agentv1.RunResponse{Event: &modulev1.Event{Stderr: []byte(strconv.Itoa(n)), Stdout: quarter[:size]}}
}

func TestAFullSpoolHoldsItsTaskUntilAnAckOrAStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s Spool
		var added atomic.Int32
		go func() {
			for n := range 20 {
				s.Add(numbered(n, len(quarter)), nil)
				added.Add(1)
			}
			s.Add(last, nil)
		}()
		for _, step := range []struct {
			do    func()
			added int32
		}{{func() {}, 4}, {func() { s.Ack(1) }, 5}, {func() { s.Ack(1) }, 5}, {s.Hurry, 20}} {
			step.do()
			synctest.Wait()
			if got := added.Load(); got != step.added {
				t.Fatalf("%d events were added, want %d", got, step.added)
			}
		}
		// Twice the limit is kept, and then only the outcome.
		if response, _, err := s.From(1 + 8).Next(t.Context()); err != nil || !IsLast(response) {
			t.Errorf("after 8 held events, got no outcome, and the error %v", err)
		}
	})
}

func TestReadingOutsideTheSpool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s Spool
		s.Add(numbered(0, 0), nil)
		s.Add(numbered(1, 0), nil)
		s.Ack(1)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		for offset, want := range []error{ErrGone, nil, context.DeadlineExceeded} {
			if _, _, err := s.From(uint64(offset)).Next(ctx); !errors.Is(err, want) {
				t.Errorf("from %d, got %v, want %v", offset, err, want)
			}
		}
		if _, _, err := s.From(3).Next(t.Context()); !errors.Is(err, ErrGone) {
			t.Errorf("past the end, got %v", err)
		}
	})
}

func TestAPullGoesOnAfterACut(t *testing.T) {
	var s Spool
	s.SetPull(&modulev1.Pull{Id: 2})
	for _, c := range []struct {
		pull   uint32
		offset int64
		taken  bool
	}{{1, 0, false}, {2, 0, true}, {2, 0, false}, {2, 20, false}, {2, 10, true}} {
		if got := s.TakeChunk(&modulev1.Chunk{Pull: c.pull, Offset: c.offset}, 10); got != c.taken {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	if response, _, err := s.From(0).Next(t.Context()); err != nil || response.GetPull().GetSkip() != 20 {
		t.Errorf("a new stream got %v, %v", response, err)
	}
}

func TestCutsLoseAndRepeatNothing(t *testing.T) {
	const events = 300
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			var s Spool
			go func() {
				random := rand.New(rand.NewPCG(seed, 0))
				for n := range events {
					time.Sleep(time.Duration(random.IntN(3)) * time.Second)
					s.Add(numbered(n, random.IntN(len(quarter))), nil)
				}
				s.Add(last, nil)
			}()
			random := rand.New(rand.NewPCG(seed, 1))
			received := 0
			for done := false; !done; {
				stream, cut := context.WithTimeout(t.Context(), time.Duration(1+random.IntN(20))*time.Second)
				s.Ack(uint64(received))
				reader := s.From(uint64(received))
				for !done {
					response, _, err := reader.Next(stream)
					if errors.Is(err, ErrGone) {
						t.Fatalf("seed %d: event %d is gone", seed, received)
					}
					if err != nil || random.IntN(10) == 0 { // The event was lost on its way.
						break
					}
					done = IsLast(response)
					if got := string(response.GetEvent().GetStderr()); !done && got != strconv.Itoa(received) {
						t.Fatalf("seed %d: got event %s, want %d", seed, got, received)
					}
					received++
				}
				cut()
			}
			if received != events+1 {
				t.Errorf("seed %d: got %d events", seed, received)
			}
		})
	}
}
