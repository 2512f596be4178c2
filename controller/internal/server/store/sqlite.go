package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"github.com/pressly/goose/v3"
	"golang.org/x/sys/unix"
	_ "modernc.org/sqlite"
)

// readers bounds the connections, each of which has a page cache of its own.
const readers = 8

// OpenSQLite opens the database at an absolute path, or makes it. One server at a time may have it.
func OpenSQLite(ctx context.Context, path string, key []byte) (*Store, error) {
	lock, err := os.OpenFile(path+".lock", os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		return nil, errors.Join(fmt.Errorf("another server is using %s; stop it first", path), lock.Close())
	}
	// A claim that a power cut undid would run its job twice, so each commit is synced.
	// Without a limit, the log's file stays as large as it has ever been.
	// Large pages spare system calls on files, which are most of what is written.
	db, err := openSQLite(path, "_txlock=immediate&_pragma=page_size(16384)&_pragma=synchronous(FULL)&_pragma=foreign_keys(ON)&_pragma=journal_size_limit(67108864)")
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	// This fixes the page size, and the driver would run it first.
	if _, err := db.ExecContext(ctx, "PRAGMA journal_mode = WAL"); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close(), lock.Close())
	}
	db.SetMaxOpenConns(readers)
	db.SetMaxIdleConns(readers)
	dialect := Dialect{Name: goose.DialectSQLite3, Now: "CAST(unixepoch('subsec') * 1000000 AS BIGINT)", Transaction: "0", Writer: "0", OneWriter: true}
	s, err := Open(ctx, db, dialect, key)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), lock.Close())
	}
	s.fetchedDir = filepath.Join(filepath.Dir(path), fetchedFolder)
	s.closers = append(s.closers, lock.Close)
	return s, nil
}

func openSQLite(path, options string) (*sql.DB, error) {
	address := url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=busy_timeout(5000)&" + options}
	return sql.Open("sqlite", address.String())
}

// BackupSQLite writes a consistent copy of a database, which may be in use, to a new file.
func BackupSQLite(ctx context.Context, path, to string) error {
	if _, err := os.Stat(path); err != nil {
		return fmt.Errorf("%w; set DROVER_HOME to the server's home", err)
	}
	to, err := filepath.Abs(to)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(to, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	db, err := openSQLite(path, "mode=ro")
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err = db.ExecContext(ctx, `VACUUM INTO $1`, to); err == nil {
		err = dropCommands(ctx, to)
	}
	if err != nil {
		return errors.Join(err, os.Remove(to))
	}
	return file.Sync()
}

// dropCommands keeps the jobs that are queued in a copy from starting, as they may have in the original.
func dropCommands(ctx context.Context, path string) error {
	db, err := openSQLite(path, "_pragma=secure_delete(ON)")
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, `DELETE FROM commands`)
	return errors.Join(err, dropApprovals(ctx, db), db.Close())
}

// Retire renames the store's file while no server can open it. Only Close may follow.
func (s *Store) Retire(ctx context.Context, path, to string) error {
	if err := s.db.Close(); err != nil { // This folds the write-ahead log into the file.
		return err
	}
	if err := dropCommands(ctx, path); err != nil {
		return err
	}
	return os.Rename(path, to)
}
