package store

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/drover-project/drover/internal/testkit"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

func TestAPromptTakesOneAnswerAndAnOldJobGoesWithItsFiles(t *testing.T) {
	eachDatabase(t, func(t *testing.T, s *Store) {
		ctx, claim, sum := testkit.Context(t), running(t, s, time.Hour), sha256.Sum256(nil)
		id := claim.GetId()
		must(t, errors.Join(s.Attend(ctx, id, "me"), s.Attend(ctx, id, "me"), s.SetPrompt(ctx, claim, &eventsv1.Prompt{Id: 7})))
		wrong, first, second := s.Answer(ctx, id, 8, []byte("wrong"), "a"), s.Answer(ctx, id, 7, []byte("\x00\xff"), "b"), s.Answer(ctx, id, 0, []byte("late"), "c")
		answer, by, err := s.Answered(ctx, id)
		if !errors.Is(wrong, ErrNoPrompt) || first != nil || !errors.Is(second, ErrNoPrompt) || string(answer) != "\x00\xff" || by != "b" {
			t.Errorf("%v, %v, %v; %q by %s, %v", wrong, first, second, answer, by, err)
		}
		before, _ := s.Attended(ctx, id)
		must(t, s.Leave(ctx, id, "me"))
		if after, err := s.Attended(ctx, id); !before || after || err != nil {
			t.Errorf("attended: %t, then %t, %v", before, after, err)
		}

		files := s.NewBlobWriter(id)
		must(t, errors.Join(files.BeginFetched(ctx, 1, &controllerv1.File{Path: []byte("/empty"), Kind: &controllerv1.File_Sha256{Sha256: sum[:]}}), files.Close(ctx)))
		must(t, errors.Join(s.Touch(ctx, []Blob{{id: "any"}}), s.Cancel(ctx, id, "you"), s.Cancel(ctx, id, "late")))
		by, err = s.CancelledBy(ctx, id)
		if fetched, _ := s.Fetched(ctx, id); by != "you" || len(fetched) != 1 {
			t.Errorf("cancelled by %q, %v; fetched %v", by, err, fetched)
		}
		must(t, errors.Join(s.Abandon(ctx, claim, Outcome{State: Cancelled}), s.Prune(ctx, -time.Hour)))
		_, err = s.Job(ctx, id)
		if blobs, _ := s.Blobs(ctx, id); !errors.Is(err, ErrNotFound) || len(blobs) != 0 {
			t.Errorf("after pruning: %v, and %d files", err, len(blobs))
		}
	})
}

func TestOneOfManyWinsATokenOrTheFleet(t *testing.T) {
	eachDatabase(t, func(t *testing.T, s *Store) {
		ctx, expires := testkit.Context(t), time.Now().Add(time.Hour)
		must(t, s.CreateToken(ctx, Token{Hash: "hash", Name: "web1", Labels: map[string]string{"role": "web"}}, time.Hour))
		var joined, saved atomic.Int32
		var racing sync.WaitGroup
		for i := range 6 {
			racing.Go(func() {
				_, err := s.SpendToken(ctx, "hash", fmt.Sprint(i), func(Token) (Enrolment, error) {
					joined.Add(1)
					return Enrolment{Bundle: []byte("bundle"), Port: 1, Expires: expires}, nil
				})
				saveErr := s.SaveFleet(ctx, Fleet{WrappedKey: []byte("key"), Data: []byte("data")})
				if saveErr == nil {
					saved.Add(1)
				}
				if err != nil && !errors.Is(err, ErrTokenSpent) || saveErr != nil && !errors.Is(saveErr, ErrStale) {
					t.Error(err, saveErr)
				}
			})
		}
		racing.Wait()
		must(t, errors.Join(s.NoteHosts(ctx, []Sighting{{Name: "web1", Problem: "down\x00"}}), s.ForgetHost(ctx, "web1", expires.Add(-time.Second))))
		hosts, err := s.Hosts(ctx)
		if joined.Load() != 1 || saved.Load() != 1 || len(hosts) != 1 || !hosts[0].Joined || hosts[0].GetLabels()["role"] != "web" {
			t.Errorf("%d joined and %d saved; the hosts are %v, %v", joined.Load(), saved.Load(), hosts, err)
		}
	})
}

func TestManyFilesAndLargeOnesSpanCommits(t *testing.T) {
	eachDatabase(t, func(t *testing.T, s *Store) {
		ctx, w := testkit.Context(t), s.NewBlobWriter("me")
		var contents [][]byte
		for i := range 3 * rowsAtOnce {
			contents = append(contents, bytes.Repeat([]byte{byte(i)}, i))
		}
		contents[100] = bytes.Repeat([]byte("large"), writeBudget/2)
		for _, content := range contents {
			sum := sha256.Sum256(content)
			must(t, w.Begin(ctx, sum[:], int64(len(content))))
			for part := range slices.Chunk(content, 256<<10) {
				must(t, w.Write(ctx, part))
			}
		}
		must(t, w.Close(ctx))
		blobs, err := s.Blobs(ctx, "me")
		must(t, err)
		var wanted []*controllerv1.File
		for _, content := range contents {
			sum := sha256.Sum256(content)
			wanted = append(wanted, &controllerv1.File{Size: int64(len(content)), Kind: &controllerv1.File_Sha256{Sha256: sum[:]}})
		}
		twice := func(step func(context.Context) error) error { return errors.Join(step(ctx), step(ctx)) }
		for _, files := range []int{len(wanted) / 3, len(wanted), len(wanted)} { // None, some and all are in memory.
			var got []byte
			must(t, s.ReadFiles(WithRetry(ctx, twice), "me", wanted[:files], func(part []byte) error { got = append(got, part...); return nil }))
			if len(blobs) != len(contents) || !bytes.Equal(got, slices.Concat(contents[:files]...)) {
				t.Errorf("%d files and %d bytes came back", len(blobs), len(got))
			}
		}
		if s.ReadFiles(ctx, "you", wanted[:2], func([]byte) error { return nil }) == nil {
			t.Error("another owner got content by its hash")
		}
	})
}

func replicaOf(t *testing.T, p Postgres) *Store {
	s, err := OpenPostgres(testkit.Context(t), p, make([]byte, KeySize))
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestReplicasWakeEachOtherAndAFrozenOneLosesItsLocks(t *testing.T) {
	t.Parallel()
	ctx, db := testkit.Context(t), testkit.NewPostgres(t)
	// The first makes the tables, which on a busy machine may take longer than the second may stall.
	alive, frozen := replicaOf(t, Postgres{URL: db.URL}), replicaOf(t, Postgres{URL: db.URL, Stall: time.Second})
	claim := running(t, alive, time.Hour)
	var aliveErr error
	err := frozen.write(ctx, func(q session) error {
		err := q.lock("host_locks")
		_, aliveErr = alive.Lock(ctx, claim, []string{"h"})
		return err
	})
	if err == nil || aliveErr != nil {
		t.Errorf("the frozen replica got %v, and the other %v", err, aliveErr)
	}

	db.Crash()
	db.Start()
	changes := alive.Changes.Subscribe(LocksTopic)
	for len(changes.woken) == 0 { // A notice is lost while the listener connects again.
		frozen.Changes.Publish(LocksTopic)
		select {
		case <-ctx.Done():
			t.Fatal("no notice arrives after the database's restart")
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func TestACopyHasEveryRowOrNone(t *testing.T) {
	t.Parallel()
	ctx, to := testkit.Context(t), replicaOf(t, Postgres{URL: testkit.NewPostgres(t).URL})
	from, err := OpenSQLite(ctx, filepath.Join(t.TempDir(), "drover.db"), make([]byte, KeySize))
	must(t, err)
	defer from.Close()
	var hosts []string
	for i := range 2*rowsAtOnce + 1 {
		hosts = append(hosts, fmt.Sprintf("h%04d", i))
	}
	claim := running(t, from, time.Hour)
	must(t, errors.Join(from.UseHosts(ctx, claim, hosts), from.CreateToken(ctx, Token{Hash: "hash", Name: "web1"}, time.Hour)))

	must(t, to.read(ctx).exec(`ALTER TABLE tokens ADD CONSTRAINT refuse CHECK (false)`))
	_, err = from.CopyTo(ctx, to)
	if _, absent := to.Job(ctx, claim.GetId()); err == nil || !errors.Is(absent, ErrNotFound) {
		t.Errorf("a copy that failed (%v) left a job: %v", err, absent)
	}
	must(t, to.read(ctx).exec(`ALTER TABLE tokens DROP CONSTRAINT refuse`))
	jobs, err := from.CopyTo(ctx, to)
	must(t, err)
	if got, err := to.JobHosts(ctx, claim.GetId()); jobs != 1 || !slices.Equal(got, hosts) {
		t.Errorf("%d jobs with %d hosts, %v", jobs, len(got), err)
	}
}
