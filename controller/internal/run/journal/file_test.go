package journal_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/drover-project/drover/controller/internal/lang/value"
	"github.com/drover-project/drover/controller/internal/run/journal"
	"github.com/drover-project/drover/controller/internal/run/runtest"
	"github.com/drover-project/drover/internal/diag"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func key(task string) journal.Key { return journal.Key{Host: "web", Task: task} }

func finish(j *journal.Journal, task, reply string) {
	step := j.Step(key(task), task, diag.Pos{})
	step.Reply = reply
	step.End(false)
}

// written leaves a journal of the finished tasks a, b and c.
func written(t *testing.T) (home, id, path string) {
	home = t.TempDir()
	file, err := journal.Create(home, journal.NewID(), &controllerv1.Origin{Dir: []byte("/project")})
	must(t, err)
	defer file.Close()
	j := journal.New(file.ID, file, nil)
	for _, task := range []string{"a", "b", "c"} {
		finish(j, task, "a private reply")
	}
	id, err = j.Close(false)
	must(t, err)
	return home, id, filepath.Join(home, "runs", id+".journal")
}

// resume lists the finished tasks, and finishes d.
func resume(home, id string) (finished string, err error) {
	file, err := journal.Open(home, id)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if err := file.CheckWhole(nil); err != nil {
		return "", err
	}
	j, err := journal.Resume(id, file, file.Records, nil)
	if err != nil {
		return "", err
	}
	for _, task := range []string{"a", "b", "c", "d"} {
		if j.Finished(key(task)) {
			finished += task
		}
	}
	finish(j, "d", "")
	_, err = j.Close(false)
	return finished, err
}

func TestATornLastRecordLosesOnlyItself(t *testing.T) {
	home, id, path := written(t)
	whole, err := os.ReadFile(path)
	must(t, err)
	for _, torn := range [][]byte{whole[:len(whole)-1], whole[:len(whole)-50], append(bytes.Clone(whole[:len(whole)-9]), make([]byte, 99)...)} {
		must(t, os.WriteFile(path, torn, 0o600))
		for _, want := range []string{"ab", "abd"} {
			if got, err := resume(home, id); got != want || err != nil {
				t.Errorf("of %d bytes, %d give %q, %v", len(whole), len(torn), got, err)
			}
		}
	}
}

func TestDamageBeforeTheLastRecordIsRefused(t *testing.T) {
	home, id, path := written(t)
	whole, err := os.ReadFile(path)
	must(t, err)
	const lastRecord = 71 // Its size in bytes.
	for at := range len(whole) - lastRecord {
		damaged := bytes.Clone(whole)
		damaged[at] ^= 0x41
		must(t, os.WriteFile(path, damaged, 0o600))
		if got, err := resume(home, id); err == nil {
			t.Errorf("with byte %d of %d changed, it gives %q", at, len(whole), got)
		}
	}
}

func TestAJournalIsPrivateHeldByOneAndExpires(t *testing.T) {
	home, id, path := written(t)
	data, err := os.ReadFile(path)
	must(t, err)
	info, err := os.Stat(path)
	must(t, err)
	if bytes.Contains(data, []byte("private")) || bytes.Contains(data, []byte("project")) || info.Mode().Perm() != 0o600 {
		t.Errorf("its mode is %v, and it holds %q", info.Mode(), data)
	}
	if last, err := journal.Last(home, "/project"); last != id {
		t.Errorf("the last is %q, %v", last, err)
	}
	if _, err := journal.Last(home, "/elsewhere"); !errors.Is(err, journal.ErrNotFound) {
		t.Errorf("in another folder: %v", err)
	}
	held, err := journal.Open(home, id)
	must(t, err)
	if _, err := journal.Open(home, id); err == nil {
		t.Error("it was opened twice")
	}
	held.Close()
	old := time.Now().Add(-journal.Life - time.Minute)
	must(t, os.Chtimes(path, old, old))
	_, err = journal.Open(home, id)
	if _, gone := os.Stat(path); !errors.Is(err, journal.ErrNotFound) || gone == nil {
		t.Errorf("after a week: %v, %v", err, gone)
	}
}

func TestABorrowerAppendsToAJournalAndCanDiscardIt(t *testing.T) {
	for _, discards := range []bool{false, true} {
		home, id, path := written(t)
		lender, err := journal.Open(home, id)
		must(t, err)
		file, loan, err := lender.Lend()
		must(t, err)
		borrowed, err := journal.Borrow(id, file, loan)
		must(t, err)
		j, err := journal.Resume(id, borrowed, lender.Records, nil)
		must(t, err)
		finish(j, "d", "")
		_, err = j.Close(false)
		must(t, err)
		if discards {
			borrowed.Empty()
		}
		lender.Close()
		if got, err := resume(home, id); discards && !errors.Is(err, journal.ErrNotFound) || !discards && got != "abcd" {
			t.Errorf("discarded: %v; it gives %q, %v", discards, got, err)
		}
		if _, err := os.Stat(path); discards && err == nil {
			t.Error("its file is in the way of a job that is queued again")
		}
	}
}

// slowStore takes a while to store, as a database does.
type slowStore struct {
	mu      sync.Mutex
	records []byte
	appends int
}

func (s *slowStore) Append(records []byte) error {
	time.Sleep(time.Second)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.records = append(s.records, records...)
	s.appends++
	return nil
}

func (s *slowStore) Discard() {}

type costlyStore struct{ slowStore }

func (*costlyStore) Costly() {}

func TestATasksHostsShareOneCommitUnlessSomeAreLate(t *testing.T) {
	for expected, wait := range map[int]time.Duration{100: time.Second, 101: time.Second + 3*time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			store := &costlyStore{}
			j := journal.New("run", store, nil)
			start := time.Now()
			j.Expect(expected)
			var hosts sync.WaitGroup
			for i := range 100 {
				step := j.Step(journal.Key{Host: fmt.Sprint(i)}, "a", diag.Pos{})
				if i%3 == 0 {
					step.End(false) // It is skipped.
				} else {
					hosts.Go(func() { journal.Begin(step) })
				}
				synctest.Wait()
			}
			hosts.Wait()
			if waited := time.Since(start); store.appends != 1 || waited != wait {
				t.Errorf("with %d expected, %d appends took %v", expected, store.appends, waited)
			}
		})
	}
}

func TestHostsShareAnAppendAndWaitForNoLaterOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &slowStore{}
		j := journal.New("run", store, nil)
		start := time.Now()
		var hosts sync.WaitGroup
		for i := range 100 {
			hosts.Go(func() {
				host := fmt.Sprintf("<%d>", i)
				step := j.Step(journal.Key{Host: host}, "a", diag.Pos{})
				journal.Begin(step)
				store.mu.Lock()
				isStored := bytes.Contains(store.records, []byte(host))
				store.mu.Unlock()
				if waited := time.Since(start); !isStored || waited > 2*time.Second {
					t.Errorf("%s waited %v, and is stored: %v", host, waited, isStored)
				}
				step.End(false)
			})
		}
		hosts.Wait()
		_, err := j.Close(false)
		if err != nil || store.appends > 4 { // Two for the beginnings, and two for the ends.
			t.Errorf("it took %d appends, and ended with %v", store.appends, err)
		}
	})
}

type countingStore struct{ size int }

func (s *countingStore) Append(records []byte) error { s.size += len(records); return nil }
func (s *countingStore) Discard()                    { s.size = 0 }

func TestAJournalOverItsLimitIsDiscarded(t *testing.T) {
	store := &countingStore{}
	j := journal.New("run", store, nil)
	reply := strings.Repeat("x", 1<<20)
	for range journal.MaxSize>>20 + 1 {
		step := j.Step(key("a"), "a", diag.Pos{})
		step.Reply = reply
		journal.Begin(step)
	}
	if id, err := j.Close(false); id != "" || err == nil || store.size > 0 {
		t.Errorf("it ends as %q, %v, with %d bytes stored", id, err, store.size)
	}
}

func TestValuesKeepTheirTypes(t *testing.T) {
	date := value.Date{Time: time.Date(2020, 1, 2, 3, 4, 5, 6000, time.UTC), HasTime: true}
	v := value.DictOf(1, "\xff", "1", value.Tuple{1.0, 1, true, nil}, "list", value.NewList(new(big.Int).Lsh(big.NewInt(1), 80), date))
	encoded, exact := journal.Encode(v)
	if got := value.Repr(journal.Decode(encoded)); got != value.Repr(v) || !exact {
		t.Errorf("%s comes back as %s", value.Repr(v), got)
	}
}

func TestAfterARollbackLaterTasksRunAgainOnlyIfAsked(t *testing.T) {
	var stored runtest.Records
	first := journal.New("run", &stored, nil)
	for _, task := range []string{"before", "firewall", "reads", "after"} {
		step := first.Step(key(task), task, diag.Pos{})
		if task != "reads" {
			journal.Begin(step)
		}
		step.End(false)
	}
	first.Revert(key("firewall"))
	_, err := first.Close(false)
	must(t, err)
	j, err := journal.Resume("run", &countingStore{}, stored, nil)
	must(t, err)
	if err := j.Undecided(); err == nil || !strings.Contains(err.Error(), "the outcome of 'after' is unknown on web: it has run") {
		t.Errorf("with no choice, it says %v", err)
	}
	for run, want := range map[bool]string{true: "firewall reads after ", false: "firewall reads "} {
		j, err := journal.Resume("run", &countingStore{}, stored, &controllerv1.Resume{RunUnknown: map[string]bool{"": run}})
		must(t, err)
		runs := ""
		for _, task := range []string{"before", "firewall", "reads", "after"} {
			if j.Step(key(task), task, diag.Pos{}).Past == nil {
				runs += task + " "
			}
		}
		if runs != want {
			t.Errorf("it runs %q, not %q", runs, want)
		}
	}
}

func TestSkipTakesOnlyTheFirstUnknownTasksAsDone(t *testing.T) {
	var stored runtest.Records
	tasks := []string{"a", "b", "c"}
	killed := journal.New("run", &stored, nil)
	for _, task := range append(tasks, "a") { // The first begins again at its turn.
		journal.Begin(killed.Step(key(task), task, diag.Pos{}))
	}
	for count, want := range []string{"a", "a", "ab", "abc"} {
		choices := &controllerv1.Resume{RunUnknown: map[string]bool{"web": false}, SkipCount: map[string]uint32{"web": uint32(count)}}
		j, err := journal.Resume("run", &countingStore{}, stored, choices)
		must(t, err)
		skipped := ""
		for _, task := range tasks {
			if j.Step(key(task), task, diag.Pos{}).Past != nil {
				skipped += task
			}
		}
		if skipped != want {
			t.Errorf("a count of %d skips %q", count, skipped)
		}
	}
}
