package store

import (
	"context"
	"database/sql"
	"sync"
)

// A statement with more arguments than mostPreparedArguments has a list in it, and seldom comes again.
const mostPrepared, mostPreparedArguments = 256, 16

// statements are run on the database, or in a transaction.
type statements interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// preparedCache spares SQLite the parsing of each statement, which takes longer than running it. PostgreSQL's driver has its own.
type preparedCache struct {
	mu      sync.Mutex
	byQuery map[string]*sql.Stmt
}

// statementsOf gives those of a transaction, or with nil those of the database.
func (s *Store) statementsOf(tx *sql.Tx) statements {
	var plain statements = s.db
	if tx != nil {
		plain = tx
	}
	if s.Shared() {
		return plain
	}
	return prepared{store: s, tx: tx, plain: plain}
}

type prepared struct {
	store *Store
	tx    *sql.Tx
	plain statements
}

func (p prepared) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	if statement := p.find(ctx, query, args); statement != nil {
		return statement.ExecContext(ctx, args...)
	}
	return p.plain.ExecContext(ctx, query, args...)
}

func (p prepared) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if statement := p.find(ctx, query, args); statement != nil {
		return statement.QueryContext(ctx, args...)
	}
	return p.plain.QueryContext(ctx, query, args...)
}

// find gives nil for a statement that is not kept.
func (p prepared) find(ctx context.Context, query string, args []any) *sql.Stmt {
	if len(args) > mostPreparedArguments {
		return nil
	}
	statement := p.store.prepared.get(ctx, p.store.db, query)
	if statement == nil || p.tx == nil {
		return statement
	}
	return p.tx.StmtContext(ctx, statement)
}

func (c *preparedCache) get(ctx context.Context, db *sql.DB, query string) *sql.Stmt {
	c.mu.Lock()
	statement, full := c.byQuery[query], len(c.byQuery) >= mostPrepared
	c.mu.Unlock()
	if statement != nil || full {
		return statement
	}
	statement, err := db.PrepareContext(ctx, query)
	if err != nil {
		return nil // Running it plainly gives the error.
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if earlier := c.byQuery[query]; earlier != nil {
		_ = statement.Close()
		return earlier
	}
	if c.byQuery == nil {
		c.byQuery = map[string]*sql.Stmt{}
	}
	c.byQuery[query] = statement
	return statement
}
