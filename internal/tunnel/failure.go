package tunnel

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"

	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

// Kind says why a connection could not be made. Callers test it, never the text.
type Kind = agentv1.TunnelFailure

// The kinds, which tunnel.proto describes.
const (
	Other      = agentv1.TunnelFailure_TUNNEL_FAILURE_OTHER
	Unresolved = agentv1.TunnelFailure_TUNNEL_FAILURE_UNRESOLVED
	Refused    = agentv1.TunnelFailure_TUNNEL_FAILURE_REFUSED
	Timeout    = agentv1.TunnelFailure_TUNNEL_FAILURE_TIMEOUT
	Exhausted  = agentv1.TunnelFailure_TUNNEL_FAILURE_EXHAUSTED
	Forbidden  = agentv1.TunnelFailure_TUNNEL_FAILURE_FORBIDDEN
	Stopping   = agentv1.TunnelFailure_TUNNEL_FAILURE_STOPPING
	Absent     = agentv1.TunnelFailure_TUNNEL_FAILURE_ABSENT
)

// maxFailureText bounds what the other end can have shown.
const maxFailureText = 1000

// Failure is why a connection to an agent could not be made, here or at a tunnel's other end.
type Failure struct {
	Kind Kind
	Text string
}

// Fail makes a Failure.
func Fail(kind Kind, format string, args ...any) *Failure {
	text := fmt.Sprintf(format, args...)
	return &Failure{Kind: kind, Text: text[:min(len(text), maxFailureText)]}
}

func (f *Failure) Error() string { return f.Text }

// FailureOf says what the error of a dial means.
func FailureOf(err error) *Failure {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return Fail(Unresolved, "%s", dns.Err)
	}
	kind := Other
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		kind = Refused
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		kind = Timeout
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		kind = Exhausted
	}
	return Fail(kind, "%v", err)
}

// Is reports whether err is a Failure of that kind.
func Is(err error, kind Kind) bool {
	failure, ok := errors.AsType[*Failure](err)
	return ok && failure.Kind == kind
}
