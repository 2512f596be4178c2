package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/controller/internal/hosts/remote"
	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/wire"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

const (
	lostHint   = "it may have run, in whole or in part, and was not run again; check the host before you repeat it"
	maxMessage = 2000
)

// cause words an error for people, and keeps it for errors.Is.
type cause struct {
	text string
	err  error
}

func (c cause) Error() string { return c.text }
func (c cause) Unwrap() error { return c.err }

func transient(err error, hint, format string, args ...any) *remote.Error {
	return &remote.Error{Class: remote.Transient, Err: cause{fmt.Sprintf(format, args...), err}, Hint: hint}
}

func failed(format string, args ...any) *remote.Error {
	return &remote.Error{Class: remote.Failed, Err: fmt.Errorf(format, args...)}
}

func lost(why error) *remote.Error {
	return &remote.Error{Class: remote.Lost, Err: fmt.Errorf("outcome unknown: %w", why), Hint: lostHint}
}

func isTimeout(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)
}

func dialFailure(r route, err error) *remote.Error {
	var dns *net.DNSError
	switch {
	case errors.As(err, &dns):
		return transient(err, "check the host's name, or set ansible_host", "can't resolve %s: %s", dns.Name, dns.Err)
	case errors.Is(err, syscall.ECONNREFUSED):
		return transient(err, "check that drover-agent is running there, on that port", "connection refused by %s", r.Address)
	case isTimeout(err):
		return transient(err, "check that the host is up, and that its firewall lets the port through",
			"connecting to %s timed out after %v", r.Address, r.timeout)
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		return transient(err, "raise `ulimit -n`, or set forks", "the controller has no file descriptor left to reach %s", r.Address)
	}
	return transient(err, "", "can't connect: %v", err)
}

func handshakeFailure(r route, err error) *remote.Error {
	if refused := identityFailure(err); refused != nil {
		return refused
	}
	switch {
	case isTimeout(err):
		return transient(err, "the port is open, but no agent answers; the host may be overloaded",
			"the handshake with %s timed out after %v", r.Address, r.timeout)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return transient(err, "see the agent's log, and any proxy or firewall on the way", "%s closed the connection during the handshake", r.Address)
	}
	return transient(err, "check that drover_port is the agent's port", "the handshake with %s failed: %v", r.Address, err)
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

// callFailure classes the error of an RPC on an open connection.
func callFailure(r route, err error) *remote.Error {
	if refused := identityFailure(err); refused != nil {
		return refused
	}
	text := shorten(status.Convert(err).Message())
	switch status.Code(err) {
	case codes.ResourceExhausted:
		return failed("a message is over its limit, of %d MiB for a task's arguments or %d MiB for one reply: %s",
			wire.MaxRequest>>20, wire.MaxResponse>>20, text)
	case codes.Unimplemented:
		return &remote.Error{Class: remote.Denied, Err: fmt.Errorf("the agent doesn't speak protocol %d: %s", wire.Protocol, text), Hint: upgradeHint}
	case codes.Unavailable:
		text = "closed or reset"
		if strings.Contains(err.Error(), "keepalive") { // Only the wording depends on this.
			text = "no answer to pings"
		}
	}
	return transient(err, "", "the connection to %s was cut (%s)", r.Address, text)
}

const upgradeHint = "use the same release on both; `drover hosts upgrade` upgrades agents"

// errBusy marks a refusal after which a start may safely be sent again.
var errBusy = errors.New("busy")

func refusalFailure(refusal *agentv1.Refusal) *remote.Error {
	text := shorten(string(refusal.GetMessage()))
	switch refusal.GetReason() {
	case agentv1.Reason_REASON_BUSY:
		return transient(errBusy, "", "%s", text)
	case agentv1.Reason_REASON_DENIED:
		return &remote.Error{Class: remote.Denied, Err: errors.New(text)}
	case agentv1.Reason_REASON_PROTOCOL:
		return &remote.Error{Class: remote.Denied, Err: errors.New(text), Hint: upgradeHint}
	case agentv1.Reason_REASON_LOST:
		return lost(errors.New(text))
	default:
		return failed("the agent refused the task: %s", text)
	}
}

func shorten(text string) string { return text[:min(len(text), maxMessage)] }
