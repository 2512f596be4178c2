package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// Why a token enrols no host.
var (
	ErrTokenExpired = errors.New("the token has expired")
	ErrTokenSpent   = errors.New("the token has been used by another host")
	ErrNameTaken    = errors.New("a host of that name is enrolled already")
)

// Host is an agent that joined, or one from the server's folder that the server has called on.
type Host struct {
	*controllerv1.Host
	Joined bool
}

// Hosts lists the hosts by name.
func (s *Store) Hosts(ctx context.Context) (hosts []Host, err error) {
	err = s.read(ctx).each(func(rows *sql.Rows) error {
		h := Host{Host: &controllerv1.Host{}}
		var labels, troubles []byte
		var expires, seen int64
		err := rows.Scan(&h.Name, &h.Address, &h.Port, &labels, &h.Joined, &h.Version, &expires, &seen, &h.Problem, &troubles)
		if err != nil {
			return err
		}
		h.CertificateExpires, h.LastSeen = timestamp(expires), timestamp(seen)
		hosts = append(hosts, h)
		return errors.Join(json.Unmarshal(labels, &h.Labels), json.Unmarshal(troubles, &h.Troubles))
	}, `SELECT name, address, port, labels, joined, version, expires, last_seen, problem, troubles FROM hosts ORDER BY name`)
	return hosts, err
}

// Sighting is what a call on an agent showed. With a Problem, the rest is left as it was.
type Sighting struct {
	Name, Version, Problem string
	Expires                time.Time
	Troubles               []string
	// Failed is when the problem was met.
	Failed time.Time
}

// NoteHosts records calls on agents. It drops a problem of a host that has been seen since.
func (s *Store) NoteHosts(ctx context.Context, sightings []Sighting) error {
	return s.write(ctx, func(q session) error {
		for _, seen := range sightings {
			var age time.Duration
			if !seen.Failed.IsZero() {
				age = time.Since(seen.Failed).Truncate(time.Millisecond) // SQLite's clock is no finer.
			}
			err := q.exec(`INSERT INTO hosts (name, address, port, labels, joined, problem, last_check) VALUES ($1, '', 0, '{}', 0, $2, {now})
				ON CONFLICT (name) DO UPDATE SET problem = excluded.problem, last_check = excluded.last_check
				WHERE $2 = '' OR hosts.last_seen <= {now} - $3`,
				seen.Name, text(seen.Problem), age.Microseconds())
			if err == nil && seen.Problem == "" {
				troubles, _ := json.Marshal(seen.Troubles) // Strings always can be.
				err = q.exec(`UPDATE hosts SET version = $1, expires = $2, troubles = $3, last_seen = {now} WHERE name = $4`,
					text(seen.Version), seen.Expires.UnixMicro(), string(troubles), seen.Name)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// LastChecks says when the server last called on each host.
func (s *Store) LastChecks(ctx context.Context) (map[string]*timestamppb.Timestamp, error) {
	checks := map[string]*timestamppb.Timestamp{}
	return checks, s.read(ctx).each(func(rows *sql.Rows) error {
		var name string
		var at int64
		err := rows.Scan(&name, &at)
		checks[name] = timestamp(at)
		return err
	}, `SELECT name, last_check FROM hosts`)
}

// ForgetHost removes a host, unless its certificate lasts past expires: then it has just joined anew, through another replica.
func (s *Store) ForgetHost(ctx context.Context, name string, expires time.Time) error {
	return s.write(ctx, func(q session) error {
		return q.exec(`DELETE FROM hosts WHERE name = $1 AND expires <= $2`, name, expires.UnixMicro())
	})
}

// Token lets one host join under one name. Only its hash is kept.
type Token struct {
	Hash, Name, Address, Via string
	Labels                   map[string]string
	Replaces                 bool
}

// CreateToken keeps a token for life.
func (s *Store) CreateToken(ctx context.Context, t Token, life time.Duration) error {
	labels, err := json.Marshal(t.Labels)
	if err != nil {
		return err
	}
	return s.write(ctx, func(q session) error {
		return q.exec(`INSERT INTO tokens (hash, name, address, labels, replaces, expires, via) VALUES ($1, $2, $3, $4, $5, {now} + $6, $7)`,
			t.Hash, t.Name, text(t.Address), string(labels), flag(t.Replaces), life.Microseconds(), t.Via)
	})
}

// Enrolment is a host's certificate, and where the host is.
type Enrolment struct {
	Bundle  []byte
	Address string
	Port    int
	Expires time.Time
}

// SpendToken enrols the holder of key with what enrol makes, all in one step.
// It gives the same key the same bundle again, since the first reply may have been lost.
func (s *Store) SpendToken(ctx context.Context, hash, key string, enrol func(Token) (Enrolment, error)) (bundle []byte, err error) {
	err = s.write(ctx, func(q session) error {
		if err := q.lock("hosts"); err != nil {
			return err
		}
		t := Token{Hash: hash}
		var labels, spentBy string
		var left int64
		var taken int
		if err := q.one([]any{&t.Name, &t.Address, &t.Via, &labels, &t.Replaces, &left, &spentBy, &bundle, &taken},
			`SELECT name, address, via, labels, replaces, expires - {now}, spent_by, bundle, (SELECT COUNT(*) FROM hosts WHERE name = tokens.name AND joined = 1)
			FROM tokens WHERE hash = $1`, hash); err != nil {
			return err
		}
		switch {
		case spentBy == key:
			return nil
		case spentBy != "":
			return ErrTokenSpent
		case left <= 0:
			return ErrTokenExpired
		case taken > 0 && !t.Replaces:
			return ErrNameTaken
		}
		e, err := enrol(t)
		if err != nil {
			return err
		}
		bundle = e.Bundle
		if err := q.exec(`UPDATE tokens SET spent_by = $1, bundle = $2 WHERE hash = $3`, key, bundle, hash); err != nil {
			return err
		}
		return q.exec(`INSERT INTO hosts (name, address, port, labels, joined, expires) VALUES ($1, $2, $3, $4, 1, $5)
			ON CONFLICT (name) DO UPDATE SET address = excluded.address, port = excluded.port, labels = excluded.labels,
			joined = 1, expires = excluded.expires, problem = ''`, t.Name, text(e.Address), e.Port, labels, e.Expires.UnixMicro())
	})
	if err != nil {
		return nil, err
	}
	return bundle, nil
}
