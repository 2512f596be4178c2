package remote

import (
	"errors"
	"fmt"
)

// Class says what kind of failure an Error is. Callers test it, never the text.
type Class string

// The failure classes. All but Failed count as unreachable.
const (
	Transient Class = "transient" // Refused, reset, closed in the handshake, timed out, DNS.
	Identity  Class = "identity"  // Untrusted, expired, revoked, wrong name.
	Denied    Class = "denied"    // The agent's policy forbids it.
	Lost      Class = "lost"      // The outcome can't be known.
	Failed    Class = "failed"    // The task, its template or its module.
)

// ErrNotRun ends a call with After that has not run, and never will.
var ErrNotRun = errors.New("the call was not run")

// ErrCannotFollow is ErrNotRun from an agent that is too old for After.
var ErrCannotFollow = fmt.Errorf("%w: the agent takes no task before its turn", ErrNotRun)

// Error is a failure on one host.
type Error struct {
	Host  string
	Class Class
	Err   error
	Hint  string // What to do next.
}

// AsError finds the Error in err. Any other error counts as Failed.
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Class: Failed, Err: err}
}

func (e *Error) Error() string { return e.Err.Error() }

func (e *Error) Unwrap() error { return e.Err }
