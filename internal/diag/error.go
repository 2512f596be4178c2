// Package diag words errors for users: where, what, and what to do next.
package diag

import (
	"errors"
	"fmt"
)

// Pos is a place in one of the user's files. Line and Col count from 1, and are 0 if unknown.
type Pos struct {
	File      string
	Line, Col int
}

func (p Pos) String() string {
	switch {
	case p.Line == 0:
		return p.File
	case p.Col == 0:
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Col)
}

// Error is a fault in what the user wrote: where, what, and what to do next.
type Error struct {
	Pos  Pos
	Err  error
	Hint string
}

// Errorf makes an Error at pos.
func Errorf(pos Pos, format string, args ...any) *Error {
	return &Error{Pos: pos, Err: fmt.Errorf(format, args...)}
}

// WithHint sets what the user should do next.
func (e *Error) WithHint(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

func (e *Error) Error() string {
	if e.Pos.File == "" {
		return e.Err.Error()
	}
	return e.Pos.String() + ": " + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// At places err at pos, unless it is nil or has a place already.
func At(pos Pos, err error) error {
	placed, ok := errors.AsType[*Error](err)
	switch {
	case err == nil || ok && placed.Pos.File != "":
		return err
	case ok:
		return &Error{Pos: pos, Err: err, Hint: placed.Hint}
	}
	return &Error{Pos: pos, Err: err}
}
