package vars

import (
	"context"
	"errors"

	"github.com/drover-project/drover/controller/internal/lang/value"
)

// reading is what the rendering under way has read.
type reading struct {
	sawData bool
	// ahead says that a loop's item is being rendered before its turn, and tooEarly that it can't be.
	ahead, tooEarly bool
}

func (s *Scope) noteData() {
	if s.reading != nil {
		s.reading.sawData = true
	}
}

// Authored runs render, and reports whether all that it read was written by the
// user. Only such a result may be evaluated in its turn, as `debug: var={{ item }}` asks.
func (s *Scope) Authored(render func()) bool {
	before := s.reading.sawData
	s.reading.sawData = false
	render()
	authored := !s.reading.sawData
	s.reading.sawData = before || !authored
	return authored
}

// Ahead runs render before earlier items of a loop have run, and reports whether
// its result stands: it needed neither a lookup nor the variable that the task registers.
func (s *Scope) Ahead(register string, render func()) bool {
	defer s.Push(value.DictOf(register, s.reading), false)()
	s.reading.ahead, s.reading.tooEarly = true, false
	render()
	s.reading.ahead = false
	return !s.reading.tooEarly
}

// Force stands in for what can't be known ahead.
func (r *reading) Force() (value.Value, error) {
	r.tooEarly = true
	return nil, errors.New("this depends on earlier items of the loop")
}

type scopeKey struct{}

// Bind returns a context through which ReadOutside and IsAuthored reach the scope.
func (s *Scope) Bind(ctx context.Context) context.Context {
	return context.WithValue(ctx, scopeKey{}, s)
}

// ReadOutside says that what is being rendered is about to read from outside its variables, as a lookup does.
// On an error it must not. Otherwise it must call done once it has, from when on it holds data.
func ReadOutside(ctx context.Context) (done func(), err error) {
	s, ok := ctx.Value(scopeKey{}).(*Scope)
	if !ok {
		return func() {}, nil
	}
	if s.reading.ahead {
		s.noteData()
		_, err = s.reading.Force()
	}
	return s.noteData, err
}

// IsAuthored reports whether all that the rendering under way has read so far was written by the user.
func IsAuthored(ctx context.Context) bool {
	s, ok := ctx.Value(scopeKey{}).(*Scope)
	return ok && !s.SawData()
}

// SawData reports whether anything that was read through the scope may have come from a host or a lookup.
func (s *Scope) SawData() bool { return s.reading == nil || s.reading.sawData }

func (s *Scope) noteRead(name string) {
	if s != nil && s.OnRead != nil {
		s.OnRead(name)
	}
}

// readerOf gives the scope for which a resolver renders, if it has one.
func readerOf(resolver value.Resolver) *Scope {
	bound, ok := resolver.(interface{ Context() context.Context })
	if !ok || bound.Context() == nil {
		return nil
	}
	s, _ := bound.Context().Value(scopeKey{}).(*Scope)
	return s
}
