package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/stdlib"
)

// CheckSQLite says why OpenSQLite would refuse a file, which may be in use. It changes nothing.
func CheckSQLite(ctx context.Context, path string) error {
	db, err := openSQLite(path, "mode=rw&_pragma=query_only(ON)")
	if err != nil {
		return err
	}
	defer db.Close()
	var tables int
	err = db.QueryRowContext(ctx, `SELECT COUNT(*) FROM sqlite_schema`).Scan(&tables)
	if err == nil && tables > 0 {
		err = checkVersion(ctx, db)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Check says why OpenPostgres would refuse the database, and changes nothing.
// If replicas have used it, inspect gets a store from which to read what they share.
func (p Postgres) Check(ctx context.Context, key []byte, inspect func(*Store) error) error {
	pool, err := p.connect(ctx)
	if err != nil {
		return err
	}
	defer pool.Close()
	s := &Store{db: stdlib.OpenDBFromPool(pool)}
	defer s.db.Close()
	var used, mayCreate bool
	err = s.read(ctx).one([]any{&used, &mayCreate},
		`SELECT to_regclass('fleet') IS NOT NULL, COALESCE(has_schema_privilege(current_schema(), 'CREATE'), false)`)
	switch {
	case err != nil:
		return err
	case !used && !mayCreate && p.Schema == "":
		return errors.New("the role may not make tables in the database; make it the database's owner")
	case !used:
		return nil
	}
	if err := errors.Join(checkVersion(ctx, s.db), s.SetKey(key)); err != nil {
		return err
	}
	return inspect(s)
}
