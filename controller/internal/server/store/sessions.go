package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"
)

// Pass is a kind of secret that lets a browser in. One kind is never taken for another.
type Pass string

// The kinds of pass.
const (
	SignInLink Pass = "link"
	Session    Pass = "session"
)

func (p Pass) hash(secret string) string {
	return fmt.Sprintf("%s/%x", p, sha256.Sum256([]byte(secret)))
}

// CreatePass makes a secret that stands for proof, and clears away those that have expired.
func (s *Store) CreatePass(ctx context.Context, kind Pass, proof []byte, life time.Duration) (secret string, err error) {
	secret = rand.Text()
	hash := kind.hash(secret)
	return secret, s.write(ctx, func(q session) error {
		return errors.Join(
			q.exec(`DELETE FROM sessions WHERE expires < {now}`),
			q.exec(`INSERT INTO sessions VALUES ($1, $2, {now} + $3)`, hash, s.seal(proof, hash), life.Microseconds()))
	})
}

// Pass gives what a secret stands for, or ErrNotFound.
func (s *Store) Pass(ctx context.Context, kind Pass, secret string) (proof []byte, err error) {
	hash := kind.hash(secret)
	if err := s.read(ctx).one([]any{&proof}, `SELECT proof FROM sessions WHERE hash = $1 AND expires > {now}`, hash); err != nil {
		return nil, err
	}
	return s.unseal(proof, hash)
}

// SpendPass is Pass for the last time: of several callers, one succeeds.
func (s *Store) SpendPass(ctx context.Context, kind Pass, secret string) (proof []byte, err error) {
	hash := kind.hash(secret)
	if err := s.write(ctx, func(q session) error {
		return q.one([]any{&proof}, `DELETE FROM sessions WHERE hash = $1 AND expires > {now} RETURNING proof`, hash)
	}); err != nil {
		return nil, err
	}
	return s.unseal(proof, hash)
}
