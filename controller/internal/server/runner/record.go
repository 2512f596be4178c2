package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/drover-project/drover/controller/internal/job/bundle"
	specs "github.com/drover-project/drover/controller/internal/run"
	"github.com/drover-project/drover/controller/internal/server/store"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
	eventsv1 "github.com/drover-project/drover/proto/drover/events/v1"
)

const (
	// batchSize is about how many bytes of events share a row and a commit.
	batchSize = 256 << 10
	// maxOutput is how much live output a job's events keep, and maxEvents how much of anything.
	maxOutput = 2 << 30
	maxEvents = 4 << 30
	// maxFileRecord has room for a fetched link's path and target.
	maxFileRecord = 8 << 10
	waiting       = 256 // Events that may wait for the database.
	// commitGap is the least time between two commits of a job's events, each of which costs about as much as a task.
	commitGap = 5 * time.Millisecond
	// tallyInterval is how often the hosts' counts are stored. With every batch, they would double the writing.
	tallyInterval = time.Second
)

var errNoEnd = errors.New("the job did not say how it ended")

// recorder takes in what a job says. The job runs its caller's code, so none of it is trusted.
type recorder struct {
	*run
	spec   *controllerv1.RunSpec
	events chan *eventsv1.Event // Nil marks the end of a job that sent no RunEnded.
	stored chan struct{}        // Closed when no more events will be stored.
	bytes  int64
	// failure is the server's own reason to fail the job. It is set before RunEnded is passed on.
	failure *string

	// begun says that the job may have done more than read its project. Only read's goroutine uses it.
	begun bool
	// hadResult is only for store's goroutine.
	hadResult bool

	tallyMu sync.Mutex
	tally   *store.Tally

	closePrompt func()
	hostsAsked  chan struct{} // Held while a UseHosts waits.

	files              *store.BlobWriter
	fileCount          int
	fileBytes, outputs int64
	// early gets the data of the current file too, if that is large.
	early   *store.Feed
	inLarge bool
}

// record stores the job's events until its last, and returns how it ended.
func (r *run) record(spec *controllerv1.RunSpec) (outcome store.Outcome, err error) {
	rec := &recorder{
		run: r, spec: spec, events: make(chan *eventsv1.Event, waiting), stored: make(chan struct{}),
		tally:       store.NewTally(),
		closePrompt: func() {}, hostsAsked: make(chan struct{}, 1), files: r.Store.NewBlobWriter(r.claim.GetId()),
	}
	rec.tally.Planning = spec.GetPlanning() != nil
	defer rec.files.Discard()
	var storeErr error
	go func() {
		defer close(rec.stored)
		if outcome, storeErr = rec.store(); storeErr != nil {
			_ = r.proc.conn.Close()
		}
	}()
	err = rec.read()
	rec.early.Close()
	if err != nil {
		rec.emit(nil)
	}
	<-rec.stored
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, net.ErrClosed) || errors.Is(err, syscall.ECONNRESET) {
		err = errNoEnd
	}
	if storeErr != nil {
		err = fmt.Errorf("%w: %w", errNoEnd, storeErr)
	}
	return outcome, err
}

func (r *recorder) emit(e *eventsv1.Event) {
	select {
	case r.events <- e:
	case <-r.stored:
	}
}

// tell adds the server's own words to the job's events.
func (r *recorder) tell(level eventsv1.Level, format string, args ...any) {
	notice := &eventsv1.Notice{Level: level, Text: fmt.Sprintf(format, args...)}
	r.emit(&eventsv1.Event{Time: timestamppb.Now(), Kind: &eventsv1.Event_Notice{Notice: notice}})
}

// read returns nil once it has passed on RunEnded.
func (r *recorder) read() error {
	for {
		if data := r.link.ReceiveData(); data != nil {
			if err := r.writeFile(data); err != nil {
				return err
			}
			continue
		}
		var m controllerv1.FromJob
		err := r.link.Receive(&m)
		switch kind := m.GetKind().(type) {
		case *controllerv1.FromJob_Event:
			if err = cmp.Or(err, r.event(kind.Event)); err == nil && kind.Event.GetRunEnded() != nil {
				return nil
			}
		case *controllerv1.FromJob_UseHosts:
			err = cmp.Or(err, r.useHosts(kind.UseHosts))
		case *controllerv1.FromJob_Journal:
			err = cmp.Or(err, r.takeJournalPart(kind.Journal))
		case *controllerv1.FromJob_Targets:
			r.expect(kind.Targets)
		case *controllerv1.FromJob_Peek:
			r.answerPeek(kind.Peek)
		case *controllerv1.FromJob_Planned:
			err = cmp.Or(err, r.savePlan(kind.Planned))
		case *controllerv1.FromJob_File:
			err = cmp.Or(err, r.beginFile(kind.File))
		case *controllerv1.FromJob_Data:
			err = cmp.Or(err, r.writeFile(kind.Data))
		}
		if err != nil {
			return err
		}
	}
}

func (r *recorder) expect(targets *controllerv1.Targets) {
	r.tallyMu.Lock()
	defer r.tallyMu.Unlock()
	for name, agent := range targets.GetAgents() {
		r.tally.Expect(name, agent)
	}
}

func (r *recorder) event(e *eventsv1.Event) (err error) {
	r.begun = r.begun || e.GetNotice() == nil
	switch kind := e.GetKind().(type) {
	case *eventsv1.Event_Output:
		if r.outputs > maxOutput {
			return nil
		}
		if r.outputs += int64(len(kind.Output.GetData())); r.outputs > maxOutput {
			defer r.tell(eventsv1.Level_LEVEL_WARNING, "the job's live output is over the server's limit of %d GiB, and the rest is left out", maxOutput>>30)
		}
	case *eventsv1.Event_Prompt:
		err = r.openPrompt(kind.Prompt)
	case *eventsv1.Event_PromptClosed:
		r.closePrompt()
		err = r.persist(func(ctx context.Context) error { return r.Store.SetPrompt(ctx, r.claim, nil) })
	case *eventsv1.Event_RunEnded:
		err = cmp.Or(r.files.Close(r.held), r.allowRetry(), r.endJournal(kind.RunEnded.GetExitCode()))
		r.failure = r.overLimit.Load()
		if r.failure != nil {
			kind.RunEnded.ExitCode = 1
			r.tell(eventsv1.Level_LEVEL_ERROR, "%s", *r.failure)
		} else if why := r.stopped.Load(); why != nil && kind.RunEnded.GetCancelled() {
			r.tell(eventsv1.Level_LEVEL_WARNING, "%s", *why)
		}
	}
	if r.bytes += int64(proto.Size(e)); r.bytes > maxEvents {
		return fmt.Errorf("its events are over the server's limit of %d GiB", maxEvents>>30)
	}
	if err == nil {
		r.emit(e)
	}
	return err
}

// allowRetry lets the job's request key still stand for its command once the client has taken the job's changes.
func (r *recorder) allowRetry() error {
	if r.fileCount == 0 || r.spec.GetSavedJob() != "" {
		return nil
	}
	return r.persist(func(ctx context.Context) error {
		changes, readErr := r.Store.Fetched(ctx, r.claim.GetId())
		digest, digestErr := specs.Digest(r.spec)
		retryDigest, retryErr := specs.Digest(r.spec, changes...)
		if err := cmp.Or(readErr, digestErr, retryErr); err != nil {
			return err
		}
		return r.Store.SetRetryDigest(ctx, r.claim.GetId(), digest, retryDigest)
	})
}

func (r *recorder) beginFile(file *controllerv1.File) error {
	r.fileCount++
	if r.fileBytes += min(file.GetSize(), bundle.MaxBytes+1); r.fileCount > bundle.MaxFiles || r.fileBytes > bundle.MaxBytes {
		return fmt.Errorf("it fetched more than the server's limit of %d files and %d GiB", bundle.MaxFiles, bundle.MaxBytes>>30)
	}
	if err := bundle.CheckPath(string(file.GetPath())); err != nil {
		return err
	} else if file.GetContent() != nil || file.GetSize() < 0 || proto.Size(file) > maxFileRecord {
		return fmt.Errorf("it described the fetched file %.200q wrongly", file.GetPath())
	}
	r.inLarge = bundle.IsUnsummed(file)
	if r.inLarge {
		if r.early == nil {
			r.early = r.Store.Early.Take(r.claim.GetId())
		}
		r.early.Begin(file)
	}
	r.files.PutOffSums = r.early.IsOpen()
	return r.files.BeginFetched(r.held, r.fileCount, file)
}

func (r *recorder) writeFile(data []byte) error {
	if r.inLarge {
		r.early.Write(data)
	}
	return r.files.Write(r.held, data)
}

// store commits whatever has come while the last commit was under way.
func (r *recorder) store() (store.Outcome, error) {
	ticker := time.NewTicker(tallyInterval)
	defer ticker.Stop()
	var committed time.Time
	for next, last := r.claim.GetEvents(), false; !last; {
		var events []*eventsv1.Event
		due := false
		select {
		case first := <-r.events:
			if committed.IsZero() { // The first result may well follow, and can then share the commit.
				committed = time.Now()
			}
			events, last = r.gather(first, committed.Add(commitGap))
		case <-ticker.C:
			due = true
		}
		batch, err := store.NewBatch(next, events)
		if err != nil {
			return store.Outcome{}, err
		}
		batch.Progress = r.progress(events, due || last)
		var outcome *store.Outcome
		if len(events) > 0 {
			outcome = r.outcome(events[len(events)-1].GetRunEnded())
		} else if len(batch.Progress.Results) == 0 {
			continue
		}
		if err := r.persist(func(ctx context.Context) error { return r.Store.Append(ctx, r.claim, batch, outcome) }); err != nil {
			return store.Outcome{}, err
		} else if outcome != nil {
			return *outcome, nil
		}
		next = batch.Next
		committed = time.Now()
	}
	return store.Outcome{}, nil
}

// gather gives e and the events that wait behind it or come until a time, up to about a batch.
// It says whether they are the job's last. The job's first result waits for no other.
func (r *recorder) gather(e *eventsv1.Event, until time.Time) (events []*eventsv1.Event, last bool) {
	due := time.After(time.Until(until))
	for size := 0; e != nil; {
		events = append(events, e)
		size += proto.Size(e)
		if last = e.GetRunEnded() != nil; last || size >= batchSize {
			return events, last
		}
		if e.GetResult() != nil && !r.hadResult {
			r.hadResult = true
			due = time.After(0)
		}
		if len(r.events) > 0 {
			e = <-r.events
			continue
		}
		select {
		case e = <-r.events:
		case <-due:
			return events, false
		}
	}
	return events, true
}

// progress tallies events, and gives what must be stored with them: if due, all that has changed.
func (r *recorder) progress(events []*eventsv1.Event, due bool) store.Progress {
	r.tallyMu.Lock()
	defer r.tallyMu.Unlock()
	for _, e := range events {
		r.tally.Add(e)
		r.doubtUnreachable(e)
	}
	if !due && !r.tally.Urgent() {
		return store.Progress{}
	}
	return r.tally.Take()
}

func (r *recorder) outcome(end *eventsv1.RunEnded) *store.Outcome {
	switch why := r.stopped.Load(); {
	case end == nil:
		return nil
	case r.failure != nil:
		return &store.Outcome{State: store.Failed, ExitCode: end.GetExitCode(), Cause: *r.failure}
	case end.GetCancelled() && why != nil:
		return &store.Outcome{State: store.Cancelled, ExitCode: end.GetExitCode(), Cause: *why}
	case end.GetExitCode() != 0:
		return &store.Outcome{State: store.Failed, ExitCode: end.GetExitCode()}
	}
	return &store.Outcome{State: store.Succeeded}
}

func (r *recorder) reply(reply *controllerv1.Reply) {
	_ = r.link.Send(&controllerv1.ToJob{Kind: &controllerv1.ToJob_Reply{Reply: reply}}) // read notices a broken link.
}
