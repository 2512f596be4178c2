package queue

import (
	"context"
	"database/sql/driver"
	"errors"

	"modernc.org/sqlite"
)

// mostPrepared is well above the number of queries that River repeats.
const mostPrepared = 64

// preparingConnector opens a SQLite database by its address. Its connections parse
// each query once, since parsing River's takes three times as long as running them.
type preparingConnector string

func (preparingConnector) Driver() driver.Driver { return &sqlite.Driver{} }

func (address preparingConnector) Connect(context.Context) (driver.Conn, error) {
	conn, err := address.Driver().Open(string(address))
	if err != nil {
		return nil, err
	}
	return &preparingConn{sqliteConn: conn.(sqliteConn), prepared: map[string]driver.Stmt{}}, nil
}

type sqliteConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ExecerContext
	driver.SessionResetter
	driver.Validator
}

type preparingConn struct {
	sqliteConn
	prepared map[string]driver.Stmt
}

// QueryContext relies on River closing a query's rows before it runs that query again.
func (c *preparingConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if c.prepared[query] == nil {
		if len(c.prepared) == mostPrepared {
			return nil, driver.ErrSkip // It is then prepared for this once.
		}
		statement, err := c.Prepare(query)
		if err != nil {
			return nil, err
		}
		c.prepared[query] = statement
	}
	return c.prepared[query].(driver.StmtQueryContext).QueryContext(ctx, args)
}

func (c *preparingConn) Close() (err error) {
	for _, statement := range c.prepared {
		err = errors.Join(err, statement.Close())
	}
	return errors.Join(err, c.sqliteConn.Close())
}
