package store

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
)

// CopyTo adds all that a SQLite store holds to another store, in one transaction, and counts
// the jobs. Both must have the same key. Rows that the other has already stay as they are.
func (s *Store) CopyTo(ctx context.Context, to *Store) (jobs int, err error) {
	if _, err := s.MarkLost(ctx, true); err != nil { // Their server has let go of the file.
		return 0, err
	}
	from := s.read(ctx)
	// In the order of their making, tables come after those that they refer to.
	tables, err := column[string](from, `SELECT name FROM sqlite_schema
		WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name NOT LIKE 'goose%' ORDER BY rowid`)
	if err != nil {
		return 0, err
	}
	if err := from.one([]any{&jobs}, `SELECT COUNT(*) FROM jobs`); err != nil {
		return 0, err
	}
	return jobs, to.write(ctx, func(q session) error {
		for _, table := range tables {
			if err := copyTable(from, q, table); err != nil {
				return fmt.Errorf("copy the table %s: %w", table, err)
			}
		}
		// Journals' records are in files, which stay behind. A queued job that resumes nothing has none yet.
		const stranded = `DELETE FROM journals WHERE id NOT IN (SELECT id FROM jobs WHERE state = $1)`
		if err := q.exec(stranded, int32(Queued)); err != nil {
			return err
		}
		return s.copyFetched(from, q)
	})
}

func copyTable(from, to session, table string) error {
	columns, err := column[string](from, `SELECT name FROM pragma_table_info($1) ORDER BY cid`, table)
	if err != nil {
		return err
	}
	names := `"` + strings.Join(columns, `", "`) + `"`
	var pending [][]any
	var size int
	flush := func() error {
		err := to.insert(table+" ("+names+")", pending, "DO NOTHING")
		pending, size = nil, 0
		return err
	}
	if err := from.each(func(rows *sql.Rows) error {
		values, fields := make([]any, len(columns)), make([]any, len(columns))
		for i := range fields {
			fields[i] = &values[i]
		}
		if err := rows.Scan(fields...); err != nil {
			return err
		}
		for i, value := range values {
			if data, ok := value.([]byte); ok {
				size += len(data)
				if data == nil {
					values[i] = []byte{} // SQLite's driver reads an empty blob as nil, which pgx writes as NULL.
				}
			}
		}
		if pending = append(pending, values); len(pending) < rowsAtOnce && size < writeBudget {
			return nil
		}
		return flush()
	}, `SELECT `+names+` FROM `+table); err != nil {
		return err
	}
	return flush()
}
