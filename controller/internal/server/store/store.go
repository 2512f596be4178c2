// Package store keeps a server's jobs, events, files, hosts and tokens. Its SQL
// is written once, for SQLite and PostgreSQL; a Dialect holds what differs.
package store

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/pressly/goose/v3"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// KeySize is the length of the key that encrypts commands, files and answers.
const KeySize = 32

// What callers test for.
var (
	ErrNotFound = errors.New("not found")
	ErrOtherKey = errors.New("the database was encrypted with another secret.key than this server's")
	// ErrNotHeld says that a job is no longer this runner's: it has ended, or been given up as lost.
	ErrNotHeld = errors.New("the job is not held by this server")
)

// Final says whether an error is the store's answer, which trying again won't change.
func Final(err error) bool {
	return errors.Is(err, ErrNotFound) || errors.Is(err, ErrNotHeld) || errors.Is(err, ErrDeadlock) || errors.Is(err, ErrOtherKey) ||
		IsFull(err)
}

//go:embed migrations/*.sql
var migrations embed.FS

// Dialect is what differs between databases.
type Dialect struct {
	Name goose.Dialect
	// Now is SQL for the database's clock in microseconds, so that replicas need not agree on the time.
	Now string
	// Transaction is SQL for the number of this transaction, and Writer for that of the one that wrote a row.
	// A row that was restored from a dump has another writer than it had.
	Transaction, Writer string
	// OneWriter makes writers queue in this process, and says that no other process shares the database.
	OneWriter bool
}

// Store is safe for concurrent use.
type Store struct {
	// Changes tells of what this store, or a replica's, has committed.
	Changes Hub
	Early   Early
	// Enqueue, if set, hears of the work that a transaction has left, once that is committed, but see enqueueAhead.
	Enqueue func(ctx context.Context, work []Work)

	db       *sql.DB
	dialect  Dialect
	aead     cipher.AEAD
	writer   sync.Mutex
	recent   recentContent
	prepared preparedCache
	closers  []func() error
	// fetchedDir is empty if fetched files are kept in the database.
	fetchedDir string
	peers      Peers // Nil for a lone server.
	// unwritten holds an unwrittenEnd by job id.
	unwritten sync.Map
}

// Open brings the schema up to date, and takes over db.
func Open(ctx context.Context, db *sql.DB, dialect Dialect, key []byte) (*Store, error) {
	s := &Store{db: db, dialect: dialect, closers: []func() error{db.Close}}
	err := s.SetKey(key)
	if err == nil {
		err = s.migrate(ctx)
	}
	if err == nil {
		err = s.tallyOlderJobs(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

// SetKey replaces the key, before the store is put to use.
func (s *Store) SetKey(key []byte) error {
	block, err := aes.NewCipher(key)
	if err == nil {
		s.aead, err = cipher.NewGCMWithRandomNonce(block)
	}
	return err
}

func (s *Store) migrate(ctx context.Context) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(s.dialect.Name, s.db, files)
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	return checkVersion(ctx, s.db)
}

// checkVersion refuses a database that a later release has migrated.
func checkVersion(ctx context.Context, db *sql.DB) error {
	files, err := migrations.ReadDir("migrations")
	if err != nil {
		return err
	}
	known, err := goose.NumericComponent(files[len(files)-1].Name())
	if err != nil {
		return err
	}
	var current int64
	if err := db.QueryRowContext(ctx, `SELECT COALESCE(MAX(version_id), 0) FROM `+goose.DefaultTablename).Scan(&current); err != nil {
		return err
	}
	if current > known {
		return fmt.Errorf("the database is at version %d, and this drover knows only up to %d; upgrade drover, or restore a backup", current, known)
	}
	return nil
}

// Close closes the database.
func (s *Store) Close() error {
	var errs []error
	for _, closer := range s.closers {
		errs = append(errs, closer())
	}
	return errors.Join(errs...)
}

// Ping says whether the database answers.
func (s *Store) Ping(ctx context.Context) error { return s.db.PingContext(ctx) }

// Shared says whether other servers may be using the database.
func (s *Store) Shared() bool { return !s.dialect.OneWriter }

// session runs statements, in which {now} stands for the database's clock.
type session struct {
	ctx  context.Context
	on   statements
	now  string
	left *[]Work // Nil outside a transaction.
}

func (s *Store) read(ctx context.Context) session {
	return session{ctx: ctx, on: s.statementsOf(nil), now: s.dialect.Now}
}

// write runs change in a transaction, and then announces the topics and the work that it has left.
func (s *Store) write(ctx context.Context, change func(session) error, topics ...string) error {
	left, err := s.commit(ctx, change)
	if err != nil {
		return err
	}
	for _, topic := range topics {
		s.Changes.Publish(topic)
	}
	if len(left) > 0 && s.Enqueue != nil {
		s.Enqueue(ctx, left)
	}
	return nil
}

func (s *Store) commit(ctx context.Context, change func(session) error) (left []Work, err error) {
	if s.dialect.OneWriter {
		s.writer.Lock()
		defer s.writer.Unlock()
	}
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback() }()
	if err := change(session{ctx: ctx, on: s.statementsOf(tx), now: s.dialect.Now, left: &left}); err != nil {
		return nil, err
	}
	left, wait := s.enqueueAhead(ctx, left)
	defer wait()
	return left, tx.Commit()
}

func (q session) exec(query string, args ...any) error { return q.execOr(nil, query, args...) }

// execOr returns none if the statement changed no row.
func (q session) execOr(none error, query string, args ...any) error {
	result, err := q.on.ExecContext(q.ctx, strings.ReplaceAll(query, "{now}", q.now), args...)
	if err != nil {
		return err
	}
	if n, err := result.RowsAffected(); err != nil || n > 0 {
		return err
	}
	return none
}

// each calls row for every row. row must run no statement of its own.
func (q session) each(row func(*sql.Rows) error, query string, args ...any) error {
	rows, err := q.on.QueryContext(q.ctx, strings.ReplaceAll(query, "{now}", q.now), args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := row(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// one scans the only row into fields, or returns ErrNotFound.
func (q session) one(fields []any, query string, args ...any) error {
	found := false
	err := q.each(func(rows *sql.Rows) error { found = true; return rows.Scan(fields...) }, query, args...)
	if err == nil && !found {
		return ErrNotFound
	}
	return err
}

func column[T any](q session, query string, args ...any) (values []T, err error) {
	err = q.each(func(rows *sql.Rows) error {
		values = append(values, *new(T))
		return rows.Scan(&values[len(values)-1])
	}, query, args...)
	return values, err
}

// rowsAtOnce is how many rows share a statement. SQLite's driver binds long lists of arguments slowly.
const rowsAtOnce = 64

// clock stands for the database's clock in a row.
type clock struct{}

// insert adds rows with few round trips. No two of them may conflict with each other.
func (q session) insert(into string, rows [][]any, onConflict string) error {
	for chunk := range slices.Chunk(rows, rowsAtOnce) {
		var p params
		tuples := make([]string, len(chunk))
		for i, row := range chunk {
			marks := make([]string, len(row))
			for j, value := range row {
				if _, now := value.(clock); now {
					marks[j] = "{now}"
				} else {
					marks[j] = p.add(value)
				}
			}
			tuples[i] = "(" + strings.Join(marks, ", ") + ")"
		}
		if err := q.exec(`INSERT INTO `+into+` VALUES `+strings.Join(tuples, ", ")+` ON CONFLICT `+onConflict, p...); err != nil {
			return err
		}
	}
	return nil
}

// lock keeps out other transactions that take the same mutex.
func (q session) lock(mutex string) error {
	return q.exec(`UPDATE mutexes SET turns = turns + 1 WHERE name = $1`, mutex)
}

// params numbers the arguments of a query that is put together from parts.
type params []any

func (p *params) add(value any) string {
	*p = append(*p, value)
	return "$" + strconv.Itoa(len(*p))
}

func (p *params) list(values []string) string {
	marks := []string{"NULL"} // An empty list is no SQL.
	for _, value := range values {
		marks = append(marks, p.add(value))
	}
	return "(" + strings.Join(marks, ", ") + ")"
}

// seal encrypts data for one place, so that it can't be moved to another row.
func (s *Store) seal(data []byte, place string) []byte {
	return s.aead.Seal(nil, nil, data, []byte(place))
}

func (s *Store) unseal(data []byte, place string) ([]byte, error) {
	plain, err := s.aead.Open(nil, nil, data, []byte(place))
	if err != nil {
		return nil, ErrOtherKey
	}
	return plain, nil
}

// text makes any string fit a TEXT column.
func text(s string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(s, "\x00", "\uFFFD"), "\uFFFD")
}

func timestamp(micros int64) *timestamppb.Timestamp {
	if micros == 0 {
		return nil
	}
	return timestamppb.New(time.UnixMicro(micros))
}

func flag(b bool) int {
	if b {
		return 1
	}
	return 0
}
