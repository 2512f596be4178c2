package store

import (
	"context"
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

const (
	// connections is the size of a replica's pool, unless the URL sets pool_max_conns.
	connections    = 12
	connectTimeout = 10 * time.Second
	// migrationLock names an advisory lock: it spells "drover".
	migrationLock = 0x64726f766572
)

// Postgres says how to use a PostgreSQL database.
type Postgres struct {
	URL string
	// Schema, if set, is made and used in place of the connection's own.
	Schema string
	// Stall is how long the database lets a silent replica keep the locks of its transaction.
	Stall time.Duration
	// Prepare, if set, runs after the migrations, while other replicas that are starting still wait.
	Prepare func(context.Context, *sql.DB, *pgxpool.Pool) error
}

// OpenPostgres connects, and brings the schema up to date. Any number of servers may do so at once.
func OpenPostgres(ctx context.Context, p Postgres, key []byte) (_ *Store, err error) {
	pool, err := p.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			pool.Close()
		}
	}()
	unlock, err := p.lockSchema(ctx, pool)
	if err != nil {
		return nil, err
	}
	defer unlock()
	db := stdlib.OpenDBFromPool(pool)
	// Unlike clock_timestamp, this clock stands still for a statement, so indexes serve.
	s, err := Open(ctx, db, Dialect{
		Name: goose.DialectPostgres, Now: "CAST(extract(epoch FROM statement_timestamp()) * 1000000 AS BIGINT)",
		Transaction: "txid_current() % 4294967296", Writer: "xmin::text::bigint",
	}, key)
	if err != nil {
		return nil, err
	}
	if p.Prepare != nil {
		if err := p.Prepare(ctx, db, pool); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	stop := relayChanges(pool, &s.Changes)
	s.closers = append(s.closers, func() error { stop(); pool.Close(); return nil })
	return s, nil
}

func (p Postgres) config() (*pgxpool.Config, error) {
	// The parsers' own complaints may quote a password.
	if address, err := url.Parse(p.URL); err != nil || address.Scheme != "postgres" && address.Scheme != "postgresql" {
		return nil, errors.New("write postgres://USER:PASSWORD@HOST:PORT/DATABASE, with any @ : / ? # % or space in the password percent-encoded")
	}
	config, err := pgxpool.ParseConfig(p.URL)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(p.URL, "pool_max_conns=") {
		config.MaxConns = connections
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	config.PingTimeout = connectTimeout
	probes := net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 5 * time.Second, Count: 3}
	config.ConnConfig.DialFunc = (&net.Dialer{KeepAliveConfig: probes}).DialContext
	config.AfterConnect = p.configure
	return config, nil
}

// Passwordless says whether the role gets in without showing a password or a certificate. The URL
// can't tell: under trust or peer authentication, a password in it is never asked for.
func (p Postgres) Passwordless(ctx context.Context) bool {
	config, err := p.config()
	if err != nil {
		return false
	}
	bare := config.ConnConfig.Config
	bare.RequireAuth, bare.ChannelBinding, bare.ValidateConnect = "none", "disable", nil
	first := &pgconn.FallbackConfig{Host: bare.Host, Port: bare.Port, TLSConfig: bare.TLSConfig}
	for _, way := range append([]*pgconn.FallbackConfig{first}, bare.Fallbacks...) {
		secured := way.TLSConfig.Clone()
		if secured != nil {
			secured.Certificates = nil
		}
		for _, tlsConfig := range slices.Compact([]*tls.Config{secured, nil}) { // pg_hba.conf may treat the two apart.
			bare.Host, bare.Port, bare.TLSConfig, bare.Fallbacks = way.Host, way.Port, tlsConfig, nil
			if conn, err := pgconn.ConnectConfig(ctx, &bare); err == nil {
				_ = conn.Close(ctx)
				return true
			}
		}
	}
	return false
}

// SecretFiles lists the files that may hold the role's password or key.
func (p Postgres) SecretFiles() []string {
	files := []string{os.Getenv("PGPASSFILE"), os.Getenv("PGSSLKEY"), os.Getenv("PGSERVICEFILE")}
	if address, err := url.Parse(p.URL); err == nil {
		files = append(files, address.Query().Get("passfile"), address.Query().Get("sslkey"), address.Query().Get("servicefile"))
	}
	return files
}

// configure sets what the store's promises rest on, whatever the database's defaults are.
func (p Postgres) configure(ctx context.Context, conn *pgx.Conn) error {
	// A claim that a crash undid would run its job twice, so each commit is synced.
	_, err := conn.Exec(ctx, `SELECT set_config('default_transaction_isolation', 'read committed', false),
		set_config('idle_in_transaction_session_timeout', $1, false), set_config('tcp_user_timeout', '20s', false),
		CASE WHEN current_setting('synchronous_commit') = 'off' THEN set_config('synchronous_commit', 'on', false) END,
		CASE WHEN $2 <> '' THEN set_config('search_path', quote_ident($2), false) END`,
		strconv.FormatInt(p.Stall.Milliseconds(), 10), p.Schema)
	return err
}

func (p Postgres) connect(ctx context.Context) (*pgxpool.Pool, error) {
	config, err := p.config()
	if err != nil {
		return nil, err
	}
	return pgxpool.NewWithConfig(ctx, config)
}

// ownConnection takes a connection out of the pool for good.
func ownConnection(ctx context.Context, pool *pgxpool.Pool) (*pgx.Conn, error) {
	pooled, err := pool.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	return pooled.Hijack(), nil
}

func (p Postgres) lockSchema(ctx context.Context, pool *pgxpool.Pool) (unlock func(), err error) {
	conn, err := ownConnection(ctx, pool)
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = conn.Close(context.WithoutCancel(ctx)) } // The lock ends with its session.
	if _, err = conn.Exec(ctx, `SELECT pg_advisory_lock($1)`, migrationLock); err == nil && p.Schema != "" {
		_, err = conn.Exec(ctx, `CREATE SCHEMA IF NOT EXISTS `+pgx.Identifier{p.Schema}.Sanitize())
	}
	if err != nil {
		unlock()
		return nil, fmt.Errorf("prepare the database: %w", err)
	}
	return unlock, nil
}

// DropSchema deletes Schema, with all that is in it.
func (p Postgres) DropSchema(ctx context.Context) error {
	pool, err := p.connect(ctx)
	if err != nil {
		return err
	}
	defer pool.Close()
	_, err = pool.Exec(ctx, `DROP SCHEMA IF EXISTS `+pgx.Identifier{p.Schema}.Sanitize()+` CASCADE`)
	return err
}
