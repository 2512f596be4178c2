package store

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/drover-project/drover/internal/testkit"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

// eachDatabase runs a test on an empty store of every kind.
func eachDatabase(t *testing.T, test func(*testing.T, *Store)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		s, err := OpenSQLite(testkit.Context(t), filepath.Join(t.TempDir(), "odd ?#% name.db"), make([]byte, KeySize))
		must(t, err)
		defer s.Close()
		test(t, s)
	})
	t.Run("postgres", func(t *testing.T) {
		s, err := OpenPostgres(testkit.Context(t), Postgres{URL: testkit.NewPostgres(t).URL}, make([]byte, KeySize))
		must(t, err)
		defer s.Close()
		test(t, s)
	})
}

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func queue(t *testing.T, s *Store, owner, key, title string) Job {
	job, err := s.CreateJob(testkit.Context(t), Job{Job: &controllerv1.Job{Rule: "r", Title: title}, Owner: owner}, key, &controllerv1.RunSpec{Playbooks: []string{"site.yml"}}, false)
	must(t, err)
	return job
}

func running(t *testing.T, s *Store, lease time.Duration) Claim {
	claim, _, err := s.Claim(testkit.Context(t), queue(t, s, "me", rand.Text(), "").GetId(), "runner", lease)
	must(t, err)
	return claim
}

func TestAKeyMakesOneJobWhichIsClaimedOnce(t *testing.T) {
	eachDatabase(t, func(t *testing.T, s *Store) {
		var claims atomic.Int32
		var racing sync.WaitGroup
		for range 8 {
			racing.Go(func() {
				if _, _, err := s.Claim(testkit.Context(t), queue(t, s, "me", "key", "").GetId(), rand.Text(), time.Hour); err == nil {
					claims.Add(1)
				} else if !errors.Is(err, ErrNotHeld) {
					t.Error(err)
				}
			})
		}
		racing.Wait()
		if theirs := queue(t, s, "you", "key", ""); claims.Load() != 1 || theirs.GetState() != Queued {
			t.Errorf("%d claims; another owner's job is %s", claims.Load(), theirs.GetState())
		}
	})
}

func TestEventsComeBackFromAnyOffsetAndALostJobTakesNoMore(t *testing.T) {
	eachDatabase(t, func(t *testing.T, s *Store) {
		ctx, claim, alive := testkit.Context(t), running(t, s, -time.Second), running(t, s, time.Hour)
		var batch Batch
		for size := 1; size <= 5; size++ {
			var events []*eventsv1.Event
			for range size {
				events = append(events, &eventsv1.Event{Kind: &eventsv1.Event_Output{Output: &eventsv1.Output{Data: []byte("\x00\xff")}}})
			}
			var err error
			batch, err = NewBatch(batch.Next, events)
			must(t, errors.Join(err, s.Append(ctx, claim, batch, nil), s.Append(ctx, claim, batch, nil)))
		}
		if lost, err := s.MarkLost(ctx, false); err != nil || !slices.Equal(lost, []string{claim.GetId()}) {
			t.Fatalf("lost: %v, %v", lost, err)
		}
		_, lockErr := s.Lock(ctx, claim, []string{"h"})
		for _, err := range []error{s.Append(ctx, claim, batch, nil), s.Renew(ctx, claim, time.Hour), lockErr} {
			if !errors.Is(err, ErrNotHeld) {
				t.Errorf("a lost job's runner got %v", err)
			}
		}
		must(t, s.Renew(ctx, alive, time.Hour))
		for offset := range uint64(17) {
			batches, err := s.Events(ctx, claim.GetId(), offset)
			must(t, err)
			next, last := offset, &eventsv1.Event{}
			for _, b := range batches {
				events, err := b.Events()
				must(t, err)
				for _, last = range events {
					if last.GetOffset() != next || next < 15 && string(last.GetOutput().GetData()) != "\x00\xff" {
						t.Fatalf("from %d, event %d is %v", offset, next, last)
					}
					next++
				}
			}
			if last.GetRunEnded().GetExitCode() != ExitLost {
				t.Fatalf("from %d, the last event is %v", offset, last)
			}
		}
	})
}

func TestListsAreScopedFilteredAndPaged(t *testing.T) {
	eachDatabase(t, func(t *testing.T, s *Store) {
		a, b, c := queue(t, s, "me", "1", "100%_\x00Done"), queue(t, s, "you", "2", "1000 x"), queue(t, s, "me", "3", "other")
		check := func(scope Scope, req *controllerv1.ListJobsRequest, want ...Job) {
			t.Helper()
			got, err := s.Jobs(testkit.Context(t), scope, req, 2)
			if err != nil || !slices.EqualFunc(got, want, func(x, y Job) bool { return x.GetId() == y.GetId() }) {
				t.Errorf("%v, %v: %v, %v", scope, req, got, err)
			}
		}
		check(Scope{}, nil)
		check(Scope{Owner: "me", OwnRules: []string{"another"}}, nil)
		check(Scope{Owner: "me", OwnRules: []string{"r"}}, nil, c, a)
		check(Scope{Rules: []string{"r"}}, nil, c, b)
		check(Scope{All: true}, &controllerv1.ListJobsRequest{Before: b.GetId()}, a)
		check(Scope{All: true}, &controllerv1.ListJobsRequest{Search: "0%_"}, a)
		check(Scope{All: true}, &controllerv1.ListJobsRequest{Search: "DONE", State: Queued}, a)
	})
}

// Jobs ask for hosts in any order. No host has two holders, and every job gets to its end.
func TestLocksExcludeAndNeverDeadlock(t *testing.T) {
	eachDatabase(t, func(t *testing.T, s *Store) {
		ctx := testkit.Context(t)
		plans := rapid.SliceOfN(rapid.SliceOfN(rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"a", "b", "c", "d"}), 1, 2, rapid.ID), 1, 3), 2, 4)
		for seed := range 25 {
			plan, holder := plans.Example(seed), map[string]int{}
			claims := map[int]Claim{}
			for i := range plan {
				claims[i] = running(t, s, time.Hour)
			}
			for stuck := 0; len(claims) > 0; stuck++ {
				if stuck > 2 {
					t.Fatalf("seed %d: no job can go on: %v", seed, plan)
				}
				for i := len(plan) - 1; i >= 0; i-- {
					claim, alive := claims[i]
					if alive && len(plan[i]) == 0 {
						must(t, s.Abandon(ctx, claim, Outcome{State: Cancelled}))
						delete(claims, i)
						stuck = 0
					}
					if len(plan[i]) == 0 {
						continue
					}
					blockers, err := s.Lock(ctx, claim, plan[i][0])
					if errors.Is(err, ErrDeadlock) {
						plan[i], stuck = nil, 0
						continue
					} else if must(t, err); len(blockers) > 0 {
						continue
					}
					for _, host := range plan[i][0] {
						if other, taken := holder[host]; taken && other != i && claims[other].Runner != "" {
							t.Fatalf("seed %d: jobs %d and %d both hold %s", seed, i, other, host)
						}
						holder[host] = i
					}
					plan[i], stuck = plan[i][1:], 0
				}
			}
		}
	})
}

func TestTheOldestWaiterGetsAHostFirst(t *testing.T) {
	eachDatabase(t, func(t *testing.T, s *Store) {
		holder, wide, narrow := running(t, s, time.Hour), running(t, s, time.Hour), running(t, s, time.Hour)
		blocked := func(c Claim, hosts ...string) bool {
			blockers, err := s.Lock(testkit.Context(t), c, hosts)
			must(t, err)
			return len(blockers) > 0
		}
		if blocked(holder, "a") || !blocked(wide, "a", "b") || !blocked(narrow, "b") || blocked(holder, "b") {
			t.Error("a younger job went before an older one, or a holder waited behind those who wait for it")
		}
	})
}

func TestContentCountsOnlyWhenWholeAndForItsOwner(t *testing.T) {
	eachDatabase(t, func(t *testing.T, s *Store) {
		ctx, content := testkit.Context(t), bytes.Repeat([]byte("\x00content"), 1000)
		sum := sha256.Sum256(content)
		put := func(owner string, size int, parts ...[]byte) error {
			w := s.NewBlobWriter(owner)
			err := w.Begin(ctx, sum[:], int64(size))
			for _, part := range parts {
				err = errors.Join(err, w.Write(ctx, part))
			}
			return errors.Join(err, w.Close(ctx))
		}
		must(t, put("me", len(content), content[:10], content[10:]))
		for _, err := range []error{put("you", 3, []byte("bad")), put("you", len(content), content[:10]), put("you", 3, content), put("you", 0)} {
			if !errors.Is(err, ErrBadContent) {
				t.Errorf("bad content got %v", err)
			}
		}
		must(t, s.Prune(ctx, time.Second))
		mine, err := s.Blobs(ctx, "me")
		must(t, err)
		var got []byte
		must(t, s.ReadBlob(ctx, mine[string(sum[:])], func(part []byte) error { got = append(got, part...); return nil }))
		if yours, _ := s.Blobs(ctx, "you"); len(yours) != 0 || !bytes.Equal(got, content) {
			t.Errorf("the other owner has %d files, and %d bytes came back", len(yours), len(got))
		}
	})
}

func TestADatabaseFromANewerDroverOrInUseIsRefused(t *testing.T) {
	path, key := filepath.Join(t.TempDir(), "drover.db"), make([]byte, KeySize)
	s, err := OpenSQLite(testkit.Context(t), path, key)
	must(t, err)
	if _, err := OpenSQLite(testkit.Context(t), path, key); err == nil {
		t.Error("a second server opened the database")
	}
	must(t, errors.Join(s.read(testkit.Context(t)).exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, 1)`), s.Close()))
	if _, err := OpenSQLite(testkit.Context(t), path, key); err == nil {
		t.Error("an older drover opened the database")
	}
}
