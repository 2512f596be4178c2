package jinja

import (
	"context"
	"errors"
	"sync/atomic"
)

// ErrTooEarly is what an early rendering gets in place of something that has to wait for its turn.
var ErrTooEarly = errors.New("this can't be known before its turn")

// Early follows what is rendered before its turn. Such a rendering runs no lookup and no plugin
// in Python, and opens no vault.
type Early struct{ unsure atomic.Bool }

type earlyKey struct{}

// WithEarly makes all that is rendered under the context early.
func WithEarly(ctx context.Context) (context.Context, *Early) {
	early := &Early{}
	return context.WithValue(ctx, earlyKey{}, early), early
}

// Unsure reports whether the same rendering may give something else in its turn.
func (e *Early) Unsure() bool { return e.unsure.Load() }

func (r *Renderer) early() *Early {
	if r.Context() == nil {
		return nil
	}
	early, _ := r.Context().Value(earlyKey{}).(*Early)
	return early
}

// IsEarly reports whether the rendering is before its turn.
func (r *Renderer) IsEarly() bool { return r.early() != nil }

// NeedTurn comes before whatever has an effect, or depends on when it is done. It fails in an early rendering.
func (r *Renderer) NeedTurn() error {
	early := r.early()
	if early == nil {
		return nil
	}
	early.unsure.Store(true)
	return ErrTooEarly
}

// Unknown stands for a variable that an early rendering can't know.
type Unknown struct{}

// Force implements value.Deferred.
func (Unknown) Force() (Value, error) { return nil, ErrTooEarly }
