package dial

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/controller/internal/trust/home"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/tunnel"
	"github.com/drover-project/drover/internal/wire"
)

const maxMessage = 2000

// Shorten bounds text that comes from a host.
func Shorten(text string) string { return text[:min(len(text), maxMessage)] }

// reworded words an error for people, and keeps it for errors.Is.
type reworded struct {
	text string
	err  error
}

func (r reworded) Error() string { return r.text }
func (r reworded) Unwrap() error { return r.err }

// Transient is a failure, caused by err, that another try may get past.
func Transient(err error, hint, format string, args ...any) *remote.Error {
	return &remote.Error{Class: remote.Transient, Err: reworded{fmt.Sprintf(format, args...), err}, Hint: hint}
}

func isTimeout(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
}

func isCut(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) || tunnel.IsCut(err)
}

// connectFailure words why the controller, a relay or a server could not connect to an endpoint.
func connectFailure(at home.Endpoint, timeout time.Duration, why *tunnel.Failure) *remote.Error {
	place := at.Place()
	switch {
	case at.DialsOut != nil:
		return Transient(why, "check that drover-agent is running there; its log says why it can't dial the server",
			"%s dials out, and %v", at.DialsOut.Name, why)
	case why.Kind == tunnel.Forbidden && at.Via != nil:
		relay := at.Via.Names[0]
		return &remote.Error{
			Class: remote.Denied, Err: fmt.Errorf("the relay %s refuses to connect to %s: %w", relay, at.Address, why),
			Hint: "add the host's network to relay_to in /etc/drover/agent.yml on " + relay + ", and reload its agent",
		}
	case why.Kind == tunnel.Unresolved:
		return Transient(why, "check the host's name, or set ansible_host", "can't resolve %s: %v", place, why)
	case why.Kind == tunnel.Refused:
		return Transient(why, "check that drover-agent is running there, on that port", "connection refused by %s", place)
	case why.Kind == tunnel.Timeout:
		return Transient(why, "check that the host is up, and that its firewall lets the port through",
			"connecting to %s timed out after %v", place, timeout)
	case why.Kind == tunnel.Exhausted:
		return Transient(why, "raise `ulimit -n`, or set forks", "there is no file descriptor left to reach %s", place)
	}
	return Transient(why, "", "can't connect to %s: %v", place, why)
}

// hopError is the failure of a relay or a server on the way. It hides its cause, which says nothing of the host.
type hopError string

func (e hopError) Error() string { return string(e) }

// tunnelFailure words an error, if there is one, from asking hop for a connection to an endpoint.
func (a attempt) tunnelFailure(at home.Endpoint, hop string, err error) error {
	if err == nil {
		return nil
	}
	if _, named := errors.AsType[hopError](err); named {
		return err // An earlier hop failed.
	}
	if why, ok := errors.AsType[*remote.Error](err); ok {
		return &remote.Error{Class: why.Class, Err: hopError(fmt.Sprintf("can't reach %s: %v", hop, why)), Hint: why.Hint}
	}
	if why, ok := errors.AsType[*tunnel.Failure](err); ok && why.Kind != tunnel.Stopping {
		return connectFailure(at, a.timeout, why)
	}
	return &remote.Error{Class: remote.Transient, Err: hopError(fmt.Sprintf("can't reach %s: %v", hop, err))}
}

// ProxyHint is for an SSH proxy that is not taken for a relay.
const ProxyHint = "enrol the proxy's machine and set relay_to on it; if it has another name, give that in drover_via"

func withUnusedProxy(err error, at home.Endpoint) error {
	if at.UnusedProxy == "" {
		return err
	}
	why := *remote.AsError(err)
	why.Err = fmt.Errorf("%w; %s is no enrolled host, so it was not used", why.Err, at.UnusedProxy)
	why.Hint = ProxyHint
	return &why
}

func handshakeFailure(place string, timeout time.Duration, err error) *remote.Error {
	if refused := identityFailure(err); refused != nil {
		return refused
	}
	switch {
	case isTimeout(err):
		return Transient(err, "the port is open, but no agent answers; the host may be overloaded",
			"the handshake with %s timed out after %v", place, timeout)
	case isCut(err):
		return Transient(err, "see the agent's log, and any proxy or firewall on the way",
			"%s closed the connection during the handshake", place)
	}
	return Transient(err, "check that drover_port is the agent's port", "the handshake with %s failed: %v", place, err)
}

func identityFailure(err error) *remote.Error {
	refusal := identity.RefusalFrom(err)
	switch {
	case refusal == nil:
		return nil
	case refusal.Denied():
		return &remote.Error{Class: remote.Denied, Err: refusal, Hint: refusal.Hint}
	}
	return &remote.Error{Class: remote.Identity, Err: refusal, Hint: refusal.Hint}
}

// CallFailure classes the error of a call on an open connection.
func (r Route) CallFailure(err error) *remote.Error {
	if refused := identityFailure(err); refused != nil {
		return refused
	}
	text := Shorten(status.Convert(err).Message())
	switch status.Code(err) {
	case codes.FailedPrecondition, codes.InvalidArgument:
		return &remote.Error{Class: remote.Failed, Err: errors.New(text)}
	case codes.PermissionDenied:
		return &remote.Error{Class: remote.Denied, Err: errors.New(text)}
	case codes.ResourceExhausted:
		err := fmt.Errorf("a message is over its limit, of %d MiB for a task's arguments or %d MiB for one reply: %s",
			wire.MaxRequest>>20, wire.MaxResponse>>20, text)
		return &remote.Error{Class: remote.Failed, Err: err}
	case codes.Unimplemented:
		err := fmt.Errorf("the agent is too old for this: %s", text)
		return &remote.Error{Class: remote.Denied, Err: err, Hint: "upgrade it, with `drover hosts upgrade`"}
	case codes.DeadlineExceeded:
		return Transient(err, "", "timed out waiting for the agent at %s", r.Place)
	case codes.Unavailable:
		text = "closed, reset or silent"
	}
	return Transient(err, "", "the connection to %s was cut (%s)", r.Place, text)
}
