package queue

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
)

// UsePostgres keeps the tickets beside the store's tables, where all replicas see them. It is for store.Postgres.
func (q *Queue) UsePostgres(ctx context.Context, db *sql.DB, pool *pgxpool.Pool) error {
	driver := riverdatabasesql.NewWithPgxListener(db, pool)
	q.open = func(context.Context) (riverdriver.Driver[*sql.Tx], error) { return driver, nil }
	return q.migrate(ctx, driver)
}

// UseSQLite keeps a lone server's tickets in a SQLite database in memory. They need not outlast
// the server, and so they never wait for the store's one writer, for a sync, or for room on a disk.
func (q *Queue) UseSQLite() {
	q.open = func(ctx context.Context) (riverdriver.Driver[*sql.Tx], error) {
		db := sql.OpenDB(preparingConnector("file:/" + rand.Text() + "?vfs=memdb&_pragma=busy_timeout(5000)"))
		// The database lasts as long as some connection does, so one is only held. River uses the other.
		db.SetMaxOpenConns(2)
		if _, err := db.Conn(ctx); err != nil {
			return nil, errors.Join(err, db.Close())
		}
		driver := loneDriver{riversqlite.New(db)}
		return driver, q.migrate(ctx, driver)
	}
}

// loneDriver has River wake its workers itself. It would otherwise poll for other processes' notices, 20 times a second.
type loneDriver struct{ *riversqlite.Driver }

func (loneDriver) SupportsListener() bool     { return false }
func (loneDriver) SupportsListenNotify() bool { return false }

func (q *Queue) migrate(ctx context.Context, driver riverdriver.Driver[*sql.Tx]) error {
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: q.riverLogger()})
	if err == nil {
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	if err != nil {
		return fmt.Errorf("migrate the queue: %w", err)
	}
	return nil
}
