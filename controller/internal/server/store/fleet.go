package store

import (
	"context"
	"errors"
)

// ErrStale says that another replica saved the fleet first.
var ErrStale = errors.New("the fleet has changed since it was read")

// Fleet is what replicas know of their CAs and hosts. At version 0 nothing has been saved.
type Fleet struct {
	Version    int64
	WrappedKey []byte
	Data       []byte
}

// FleetVersion says cheaply whether Fleet has anything new.
func (s *Store) FleetVersion(ctx context.Context) (version int64, err error) {
	err = s.read(ctx).one([]any{&version}, `SELECT COALESCE(MAX(version), 0) FROM fleet`)
	return version, err
}

// Fleet reads the fleet. With ErrOtherKey it still gives the WrappedKey.
func (s *Store) Fleet(ctx context.Context) (f Fleet, err error) {
	err = s.read(ctx).one([]any{&f.Version, &f.WrappedKey, &f.Data}, `SELECT version, wrapped_key, data FROM fleet`)
	if errors.Is(err, ErrNotFound) {
		return Fleet{}, nil
	} else if err == nil {
		f.Data, err = s.unseal(f.Data, "fleet")
	}
	return f, err
}

// SaveFleet stores the version that follows f.Version, or returns ErrStale.
func (s *Store) SaveFleet(ctx context.Context, f Fleet) error {
	return s.write(ctx, func(q session) error {
		return q.execOr(ErrStale, `INSERT INTO fleet VALUES (1, $1, $2, $3) ON CONFLICT (id) DO UPDATE
			SET version = excluded.version, wrapped_key = excluded.wrapped_key, data = excluded.data WHERE fleet.version = excluded.version - 1`,
			f.Version+1, f.WrappedKey, s.seal(f.Data, "fleet"))
	})
}
