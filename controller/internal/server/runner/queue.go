package runner

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"
	"go.uber.org/zap"

	"github.com/drover-project/drover/controller/internal/server/store"
)

const (
	// A job that is put back has waited longest, so it goes first.
	putBackPriority, newPriority = 1, 2
	// pollInterval bounds the wait of a job that River gave no notice of.
	pollInterval = 250 * time.Millisecond
	// farewell is how long River has to record its last tickets when the server stops.
	farewell = 2 * time.Second
	// ticketLife is when River clears away a ticket that a dead replica held. It ends no job.
	ticketLife    = 30 * 24 * time.Hour
	ticketsAtOnce = 1000
)

// ticket is a River job. It only tells a replica to try to claim one of Drover's,
// so it may come twice, and Queue makes another if it is lost.
type ticket struct {
	Job string `json:"job"`
}

// Kind implements river.JobArgs.
func (ticket) Kind() string { return "drover_job" }

// Queue hands queued jobs to the replicas that have room, on PostgreSQL.
type Queue struct {
	// Slots is how many jobs this replica runs at once.
	Slots int
	// Patience is how long a replica may hold a ticket without claiming its job.
	Patience time.Duration
	Log      *zap.Logger
	// Store is set once it is open, before Dispatch.
	Store *store.Store

	client *river.Client[*sql.Tx]
	work   func(id string)
}

// Prepare makes River's tables. It is for store.Postgres.
func (q *Queue) Prepare(ctx context.Context, db *sql.DB, pool *pgxpool.Pool) error {
	driver := riverdatabasesql.NewWithPgxListener(db, pool)
	logger := slog.New(slog.NewTextHandler(riverLog{q.Log}, &slog.HandlerOptions{Level: slog.LevelError}))
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: logger})
	if err == nil {
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	if err != nil {
		return fmt.Errorf("migrate the queue: %w", err)
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(_ context.Context, t *river.Job[ticket]) error {
		q.work(t.Args.Job)
		return nil
	}))
	q.client, err = river.NewClient(driver, &river.Config{
		Workers: workers, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: q.Slots}}, Logger: logger,
		JobTimeout: ticketLife, MaxAttempts: 1, FetchCooldown: river.FetchCooldownMin, FetchPollInterval: pollInterval,
	})
	return err
}

type riverLog struct{ *zap.Logger }

func (l riverLog) Write(line []byte) (int, error) {
	_, said, _ := strings.Cut(strings.TrimSpace(string(line)), "msg=")
	l.Warn("the queue met an error", zap.String("river", said))
	return len(line), nil
}

// Enqueue is for store.Store.
func (q *Queue) Enqueue(ctx context.Context, tx *sql.Tx, id string) error {
	_, err := q.client.InsertTx(ctx, tx, ticket{id}, &river.InsertOpts{Priority: newPriority})
	return err
}

// Dispatch calls run for queued jobs, until ctx ends and those calls have returned.
func (q *Queue) Dispatch(ctx context.Context, run func(id string) error) {
	var working sync.RWMutex
	q.work = func(id string) {
		working.RLock()
		defer working.RUnlock()
		if ctx.Err() == nil {
			_ = run(id) // A job that is still queued is put back.
		}
	}
	for started, failing := false, false; ctx.Err() == nil; {
		var err error
		if !started {
			err = q.client.Start(ctx)
			started = err == nil
		}
		if err == nil {
			err = q.putBack(ctx)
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
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewell)
	defer cancel()
	_ = q.client.Stop(last) // putBack replaces the tickets that it leaves.
}

// putBack makes tickets for queued jobs that have none: their replica died between taking the
// ticket and claiming the job, they were queued again, or they came from SQLite.
func (q *Queue) putBack(ctx context.Context) error {
	queued, err := q.Store.QueuedJobs(ctx, math.MaxInt32)
	if err != nil || len(queued) == 0 {
		return err
	}
	ticketed, err := q.ticketed(ctx)
	if err != nil {
		return err
	}
	var tickets []river.InsertManyParams
	for _, id := range queued {
		if !ticketed[id] {
			tickets = append(tickets, river.InsertManyParams{Args: ticket{id}, InsertOpts: &river.InsertOpts{Priority: putBackPriority}})
		}
	}
	if len(tickets) > 0 {
		_, err = q.client.InsertMany(ctx, tickets)
	}
	return err
}

// ticketed gives the jobs with a ticket that waits for a replica, or that one has only just taken.
func (q *Queue) ticketed(ctx context.Context) (map[string]bool, error) {
	jobs := map[string]bool{}
	page := river.NewJobListParams().Kinds(ticket{}.Kind()).
		States(rivertype.JobStateAvailable, rivertype.JobStateRunning).First(ticketsAtOnce)
	for {
		listed, err := q.client.JobList(ctx, page)
		if err != nil {
			return nil, err
		}
		for _, row := range listed.Jobs {
			var t ticket
			if err := json.Unmarshal(row.EncodedArgs, &t); err != nil {
				return nil, err
			}
			if row.State == rivertype.JobStateAvailable || row.AttemptedAt != nil && time.Since(*row.AttemptedAt) < q.Patience {
				jobs[t.Job] = true
			}
		}
		if len(listed.Jobs) < ticketsAtOnce {
			return jobs, nil
		}
		page = page.After(listed.LastCursor)
	}
}
