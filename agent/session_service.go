package agent

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/sys/account"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

// maxSessions bounds the shells and forwarded connections that are open at once.
const maxSessions = 4096

var (
	errRevoked  = status.Error(codes.PermissionDenied, "the session was ended, because its certificate is revoked")
	errStopping = status.Error(codes.Unavailable, "the agent is stopping")
)

// sessionService answers drover shell, cp and forward.
type sessionService struct {
	agentv1.UnimplementedSessionServiceServer
	*Server
}

func (s *sessionService) Copy(stream runStream) error { return s.runTask(stream, identity.ActionCopy) }

// onlyCopies keeps whoever may only copy from running anything else.
func onlyCopies(start *agentv1.Start) bool {
	task := start.GetTask()
	return task.GetModule() == "synchronize" && len(task.GetEnv()) == 0 && len(task.GetMore()) == 0 &&
		start.GetAsyncMs() == 0 && start.GetBecome() == nil && len(start.GetSshAgent()) == 0
}

// liveSession is a shell or a forwarded connection.
type liveSession struct {
	origin origin
	user   account.User
	// ctx ends with the stream, or with a gRPC status as its cause.
	ctx context.Context
	end context.CancelCauseFunc
}

// serveSession admits a session, runs it, and puts both on record. serve returns the result to record.
func (s *Server) serveSession(ctx context.Context, info TaskInfo, serve func(*liveSession) (string, error)) error {
	user, err := s.users.lookUp(info.User)
	if err != nil {
		return status.Error(codes.FailedPrecondition, err.Error())
	}
	session := &liveSession{origin: originOf(ctx, info.Session), user: user}
	session.ctx, session.end = context.WithCancelCause(ctx)
	defer session.end(nil)
	if err := s.live.add(session); err != nil {
		return err
	}
	defer s.live.remove(session)

	id := make([]byte, len(taskID{}))
	_, _ = rand.Read(id) // It never fails.
	info.ID = hex.EncodeToString(id)
	info.Peer = session.origin.peer
	info.User = user.Name
	if err := s.admitSession(info); err != nil {
		return status.Error(codes.PermissionDenied, err.Error())
	}
	began := time.Now()
	result, err := serve(session)
	switch cause := context.Cause(session.ctx); {
	case err == nil:
	case s.isRevoked(info.Peer):
		result, err = "cancelled", errRevoked
	case cause != nil:
		result, err = "abandoned", cause
	default:
		result = "failed"
	}
	s.record(info, Outcome{Status: result, Took: time.Since(began)})
	return err
}

func (s *Server) isRevoked(peer *identity.Peer) bool {
	return peer != nil && s.config.Identity.Distrusts(peer)
}

func (s *Server) admitSession(info TaskInfo) error {
	// A revocation that came before the session was listed did not end it.
	if s.isRevoked(info.Peer) {
		return errors.New("the certificate is revoked")
	}
	if err := s.checkLimits(info); err != nil {
		return err
	}
	return s.authorize(info)
}

// liveSessions lists the open sessions. The zero value is ready.
type liveSessions struct {
	mu     sync.Mutex
	all    map[*liveSession]bool
	closed bool
	open   sync.WaitGroup
}

func (l *liveSessions) add(session *liveSession) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return errStopping
	}
	if len(l.all) >= maxSessions {
		return status.Errorf(codes.FailedPrecondition, "the agent already has %d sessions", maxSessions)
	}
	if l.all == nil {
		l.all = map[*liveSession]bool{}
	}
	l.all[session] = true
	l.open.Add(1)
	return nil
}

func (l *liveSessions) remove(session *liveSession) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.all, session)
	l.open.Done()
}

func (l *liveSessions) end(match func(*identity.Peer) bool, cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for session := range l.all {
		if match(session.origin.peer) {
			session.end(cause)
		}
	}
}

// close ends every session, and returns once their processes are gone.
func (l *liveSessions) close() {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.end(func(*identity.Peer) bool { return true }, errStopping)
	l.open.Wait()
}

// addCallers adds to peers those who have a session, and whose logins must therefore last.
func (l *liveSessions) addCallers(peers map[*identity.Peer]bool) map[*identity.Peer]bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for session := range l.all {
		peers[session.origin.peer] = true
	}
	return peers
}

// sender lets several goroutines send on one stream.
type sender[T any] struct {
	mu   sync.Mutex
	send func(*T) error
}

func (s *sender[T]) Send(message *T) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.send(message)
}

// await runs work, which may be stuck on the stream, until it returns or the session ends.
func (s *liveSession) await(work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	}
}
