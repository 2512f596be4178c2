// Package queue hands a server's work to the replica that has room, with River. What is to be done is in the store.
// River holds only tickets, which tell a replica what to try, so one may come twice and a lost one is made again.
package queue

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/rivertype"
	"go.uber.org/zap"

	"github.com/drover-project/drover/controller/internal/server/store"
)

const (
	// Work that is put back goes first, if it has waited longest.
	putBackPriority, newPriority = 1, 2
	defaultPoll                  = 5 * time.Second
	// farewell is how long River has to record its last tickets when the server stops.
	farewell = 2 * time.Second
	// ticketLife is when River clears away a ticket that a dead replica held. It ends no job.
	ticketLife      = 30 * 24 * time.Hour
	spentTicketLife = 10 * time.Minute
	ticketsAtOnce   = 1000
)

// ErrTryAgain, from Do, has River give out the ticket again after 1 s, 16 s, 81 s and so on.
var ErrTryAgain = errors.New("try again")

// ticket is a River job. Its River queue is the kind of work.
type ticket struct {
	ID string `json:"job"`
}

// Kind implements river.JobArgs.
func (ticket) Kind() string { return "drover_job" }

// Worker does one kind of work.
type Worker struct {
	// Slots is how much of it this replica does at once.
	Slots int
	// Poll bounds the wait of a ticket that River gave no notice of, such as one to try again.
	Poll time.Duration
	// OnDemand opens its River queue with its first ticket, since each open one polls. It is for a lone
	// server only: opening can't fail there, and no other replica makes tickets.
	OnDemand bool
	// Due lists what waits to be done, the oldest first.
	Due func(ctx context.Context) ([]string, error)
	// Do does nothing for what is done or in hand already. What it leaves due gets a new ticket.
	Do func(ctx context.Context, id string) error
}

// Queue is safe for concurrent use.
type Queue struct {
	// Patience is how long a replica may hold a ticket without taking its work in hand.
	Patience time.Duration
	Log      *zap.Logger

	// open gives River's database, with its tables made.
	open   func(context.Context) (riverdriver.Driver[*sql.Tx], error)
	client atomic.Pointer[river.Client[*sql.Tx]]
	// openers has a function for each kind that is OnDemand. It is complete once there is a client.
	openers map[store.WorkKind]func() error
}

// Add makes tickets, for store.Store. After a failure, or before Run, the work waits to be put back.
func (q *Queue) Add(ctx context.Context, work []store.Work) {
	client := q.client.Load()
	if client == nil {
		return
	}
	tickets := make([]river.InsertManyParams, len(work))
	for i, one := range work {
		_ = q.demand(one.Kind) // putBack tells of it.
		tickets[i] = ticketFor(one, newPriority)
	}
	_, _ = client.InsertMany(ctx, tickets)
}

func (q *Queue) demand(kind store.WorkKind) error {
	if open := q.openers[kind]; open != nil {
		return open()
	}
	return nil
}

func ticketFor(work store.Work, priority int) river.InsertManyParams {
	return river.InsertManyParams{Args: ticket{work.ID}, InsertOpts: &river.InsertOpts{Queue: string(work.Kind), Priority: priority}}
}

// Run gives tickets to the workers, until ctx ends and their calls have returned.
func (q *Queue) Run(ctx context.Context, workers map[store.WorkKind]Worker) {
	var working sync.RWMutex
	work := func(_ context.Context, t *river.Job[ticket]) error {
		working.RLock()
		defer working.RUnlock()
		if ctx.Err() != nil {
			return nil
		}
		if err := workers[store.WorkKind(t.Queue)].Do(ctx, t.Args.ID); errors.Is(err, ErrTryAgain) {
			return ErrTryAgain
		} else if err != nil && ctx.Err() == nil {
			q.Log.Error("queued work failed", zap.String("queue", t.Queue), zap.String("id", t.Args.ID), zap.Error(err))
		}
		return nil
	}
	for failing := false; ctx.Err() == nil; {
		err := q.start(ctx, workers, work)
		if err == nil {
			err = q.putBack(ctx, workers)
		}
		if err != nil && !failing && ctx.Err() == nil {
			q.Log.Error("the server failed to tend the queue", zap.Error(err))
		}
		failing = err != nil
		select {
		case <-ctx.Done():
		case <-time.After(q.Patience / 2):
		}
	}
	working.Lock()
	defer working.Unlock()
	if client := q.client.Load(); client != nil {
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewell)
		defer cancel()
		_ = client.Stop(last) // putBack replaces the tickets that it leaves.
	}
}

// start does nothing once it has succeeded.
func (q *Queue) start(ctx context.Context, workers map[store.WorkKind]Worker, work func(context.Context, *river.Job[ticket]) error) error {
	if q.client.Load() != nil {
		return nil
	}
	driver, err := q.open(ctx)
	if err != nil {
		return err
	}
	config := &river.Config{
		Workers: river.NewWorkers(), Queues: map[string]river.QueueConfig{}, Logger: q.riverLogger(),
		JobTimeout: ticketLife, FetchCooldown: river.FetchCooldownMin, CompletedJobRetentionPeriod: spentTicketLife,
	}
	river.AddWorker(config.Workers, river.WorkFunc(work))
	q.openers = map[store.WorkKind]func() error{}
	for kind, worker := range workers {
		settings := river.QueueConfig{MaxWorkers: worker.Slots, FetchPollInterval: cmp.Or(worker.Poll, defaultPoll)}
		if worker.OnDemand {
			q.openers[kind] = sync.OnceValue(func() error { return q.client.Load().Queues().Add(string(kind), settings) })
		} else {
			config.Queues[string(kind)] = settings
		}
	}
	client, err := river.NewClient(driver, config)
	if err != nil {
		return err
	}
	if err := client.Start(ctx); err != nil {
		return err
	}
	q.client.Store(client)
	return nil
}

func (q *Queue) riverLogger() *slog.Logger {
	return slog.New(slog.NewTextHandler(riverLog{q.Log}, &slog.HandlerOptions{Level: slog.LevelError}))
}

type riverLog struct{ *zap.Logger }

func (l riverLog) Write(line []byte) (int, error) {
	_, said, _ := strings.Cut(strings.TrimSpace(string(line)), "msg=")
	l.Warn("the queue met an error", zap.String("river", said))
	return len(line), nil
}

// putBack makes tickets for what is due and has none: its time has just come, it was queued
// again, or a server died before it made the ticket, or before it took the work in hand.
func (q *Queue) putBack(ctx context.Context, workers map[store.WorkKind]Worker) error {
	var errs []error
	for kind, worker := range workers {
		due, err := worker.Due(ctx)
		if err == nil && len(due) > 0 {
			err = q.putBackKind(ctx, kind, due)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", kind, err))
		}
	}
	return errors.Join(errs...)
}

func (q *Queue) putBackKind(ctx context.Context, kind store.WorkKind, due []string) error {
	if err := q.demand(kind); err != nil {
		return err
	}
	ticketed, err := q.ticketed(ctx, kind)
	if err != nil {
		return err
	}
	var tickets []river.InsertManyParams
	priority := putBackPriority
	for _, id := range due {
		if ticketed[id] {
			priority = newPriority
		} else {
			tickets = append(tickets, ticketFor(store.Work{Kind: kind, ID: id}, priority))
		}
	}
	for some := range slices.Chunk(tickets, ticketsAtOnce) {
		if _, err := q.client.Load().InsertMany(ctx, some); err != nil {
			return err
		}
	}
	return nil
}

// ticketed gives the work with a ticket that waits for a replica, or that one has only just taken.
func (q *Queue) ticketed(ctx context.Context, kind store.WorkKind) (map[string]bool, error) {
	ids := map[string]bool{}
	page := river.NewJobListParams().Queues(string(kind)).First(ticketsAtOnce).
		States(rivertype.JobStateAvailable, rivertype.JobStateRetryable, rivertype.JobStateRunning)
	for {
		listed, err := q.client.Load().JobList(ctx, page)
		if err != nil {
			return nil, err
		}
		for _, row := range listed.Jobs {
			var t ticket
			if err := json.Unmarshal(row.EncodedArgs, &t); err != nil {
				return nil, err
			}
			if row.State != rivertype.JobStateRunning || row.AttemptedAt != nil && time.Since(*row.AttemptedAt) < q.Patience {
				ids[t.ID] = true
			}
		}
		if len(listed.Jobs) < ticketsAtOnce {
			return ids, nil
		}
		page = page.After(listed.LastCursor)
	}
}
