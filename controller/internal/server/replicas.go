package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/drover-project/drover/controller/internal/server/store"
	"github.com/drover-project/drover/internal/sys/safefile"
)

// DatabaseEnvVar names the PostgreSQL database of a server's replicas.
const DatabaseEnvVar = "DROVER_DATABASE_URL"

// movedSuffix marks a SQLite file whose history now lives in PostgreSQL.
const movedSuffix = ".moved"

// postgres gives a lab a schema of its own, so that it can't meet a real fleet's jobs or another lab's.
func (o Options) postgres() store.Postgres {
	// A frozen replica's locks must end long before the leases of those who wait behind them.
	p := store.Postgres{URL: o.DatabaseURL, Stall: time.Duration(o.Lease) / 4}
	if o.Lab {
		p.Schema = "drover_lab_" + o.CA.Origin()[:12]
	}
	return p
}

func checkPassword(ctx context.Context, postgres store.Postgres) error {
	if postgres.Passwordless(ctx) {
		return fmt.Errorf("%s: the database lets this role in with no password or certificate, so any job could read and change it; "+
			"give the role a password, and choose scram-sha-256 for it in pg_hba.conf", DatabaseEnvVar)
	}
	return nil
}

// joinReplicas returns the key that the database has, which may not be the one given.
func joinReplicas(ctx context.Context, options Options, key []byte) (database, []byte, error) {
	tickets := newQueue(options)
	postgres := options.postgres()
	if err := checkPassword(ctx, postgres); err != nil {
		return database{}, nil, err
	}
	postgres.Prepare = tickets.UsePostgres
	s, err := store.OpenPostgres(ctx, postgres, key)
	if err != nil {
		return database{}, nil, fmt.Errorf("%s: %w", DatabaseEnvVar, err)
	}
	s.Enqueue = tickets.Add
	home := &sharedHome{Store: s, CA: options.CA, Dir: options.Home, StateDir: StateDir(options.Home), Key: key}
	if err := home.Join(ctx); err != nil {
		return database{}, nil, errors.Join(fmt.Errorf("%s: %w", DatabaseEnvVar, err), s.Close())
	}
	return database{Store: s, queue: tickets, share: home.Share}, home.Key, nil
}

// checkReplica is joinReplicas without its changes.
func checkReplica(ctx context.Context, options Options, key []byte) error {
	postgres := options.postgres()
	if err := checkPassword(ctx, postgres); err != nil {
		return err
	}
	err := postgres.Check(ctx, key, func(s *store.Store) error {
		fleet, err := s.Fleet(ctx)
		if errors.Is(err, store.ErrOtherKey) {
			_, err = options.CA.Unwrap(fleet.WrappedKey)
		} else if err == nil {
			_, err = parseShared(fleet.Data)
		}
		return explainOtherFleet(err)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", DatabaseEnvVar, err)
	}
	return nil
}

func openReplica(ctx context.Context, options Options, own []byte) (database, error) {
	db, key, err := joinReplicas(ctx, options, own)
	if err != nil {
		return db, err
	}
	options.CA.Share = func() error {
		ctx, cancel := context.WithTimeout(context.Background(), time.Duration(options.Lease))
		defer cancel()
		return db.share(ctx)
	}
	if path := SQLitePath(options.Home); exists(path) {
		options.Log.Warn("the history in " + path + " is not in use; `drover serve move` brings it to PostgreSQL")
	} else if !bytes.Equal(key, own) {
		// With the key, this replica can follow a rotation that it was away for.
		if err := safefile.Write(secretKeyPath(options.Home), key, 0o600); err != nil {
			return database{}, errors.Join(err, db.Close())
		}
	}
	return db, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// DiscardLab deletes what a lab's server, which has stopped, kept in PostgreSQL.
func DiscardLab(ctx context.Context, options Options) error {
	if !options.Lab || options.DatabaseURL == "" {
		return nil
	}
	return options.postgres().DropSchema(ctx)
}

// Move copies a stopped server's SQLite history into PostgreSQL, all of it or none, and
// sets the file aside, so that its queued jobs can't run from both. It can be repeated.
func Move(ctx context.Context, options Options) (jobs int, aside string, err error) {
	path := SQLitePath(options.Home)
	if aside = path + movedSuffix; options.DatabaseURL == "" {
		return 0, "", errors.New("set " + DatabaseEnvVar + " to the database that the history should go to")
	} else if exists(aside) {
		return 0, "", fmt.Errorf("a history has been moved from here already, and is kept as %s", aside)
	} else if !exists(path) {
		return 0, "", fmt.Errorf("there is no history in %s; set DROVER_HOME to the server's home", path)
	}
	own, err := secretKey(options.Home)
	if err != nil {
		return 0, "", err
	}
	from, err := store.OpenSQLite(ctx, path, own)
	if err != nil {
		return 0, "", err
	}
	defer func() { err = errors.Join(err, from.Close()) }()
	options.Lease = 0 // No limit on a pause in the one long transaction.
	to, key, err := joinReplicas(ctx, options, own)
	if err != nil {
		return 0, "", err
	}
	defer func() { err = errors.Join(err, to.Close()) }()
	if !bytes.Equal(key, own) {
		return 0, "", errors.New("a server with another server/secret.key has used this database, so it can't read this history; move into an empty database")
	}
	if jobs, err = from.CopyTo(ctx, to.Store); err != nil {
		return 0, "", fmt.Errorf("nothing was moved: %w", err)
	}
	return jobs, aside, from.Retire(ctx, path, aside)
}
