package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/drover-project/drover/controller/internal/server/queue"
	"github.com/drover-project/drover/controller/internal/server/store"
	"github.com/drover-project/drover/internal/sys/safefile"
)

// StateDir gives the folder in a home that holds a server's database and its key.
func StateDir(home string) string { return filepath.Join(home, "server") }

// SQLitePath gives the place of the database in a home.
func SQLitePath(home string) string { return filepath.Join(StateDir(home), "drover.db") }

func secretKeyPath(home string) string { return filepath.Join(StateDir(home), "secret.key") }

// database is a store, and the queue that goes with it.
type database struct {
	*store.Store
	queue *queue.Queue
	// share exchanges what has changed in the home with the other replicas, if there can be any.
	share func(context.Context) error
}

func openDatabase(ctx context.Context, options Options) (database, error) {
	key, err := secretKey(options.Home)
	if err != nil {
		return database{}, err
	}
	if options.DatabaseURL != "" {
		return openReplica(ctx, options, key)
	}
	path := SQLitePath(options.Home)
	if err := checkNotMoved(path); err != nil {
		return database{}, err
	}
	s, err := store.OpenSQLite(ctx, path, key)
	if err != nil {
		return database{}, err
	}
	tickets := newQueue(options)
	tickets.UseSQLite()
	s.Enqueue = tickets.Add
	return database{Store: s, queue: tickets, share: func(context.Context) error { return nil }}, nil
}

func checkNotMoved(path string) error {
	if exists(path+movedSuffix) && !exists(path) {
		return fmt.Errorf("this server's history has moved to PostgreSQL; set %s, or delete %s to start a new one", DatabaseEnvVar, path+movedSuffix)
	}
	return nil
}

// secretKey reads the key that encrypts what callers send, and makes it the first time.
func secretKey(home string) ([]byte, error) {
	dir, path := StateDir(home), secretKeyPath(home)
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.Chmod(dir, 0o700)); err != nil {
		return nil, err
	}
	unlock, err := safefile.Lock(dir)
	if err != nil {
		return nil, err
	}
	defer unlock()
	key, err := readSecretKey(home)
	if errors.Is(err, fs.ErrNotExist) {
		key = make([]byte, store.KeySize)
		_, _ = rand.Read(key)
		err = safefile.Write(path, key, 0o600)
	}
	return key, err
}

func readSecretKey(home string) ([]byte, error) {
	path := secretKeyPath(home)
	key, err := os.ReadFile(path)
	if err == nil && len(key) != store.KeySize {
		return nil, fmt.Errorf("%s is damaged; restore it from a backup", path)
	}
	return key, err
}
