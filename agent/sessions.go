package agent

import (
	"bytes"
	"context"
	"errors"
	"regexp"
	"sync"

	"github.com/drover-project/drover/internal/sys/login"
	modulev1 "github.com/drover-project/drover/proto/drover/module/v1"
)

// sessions holds at most one PAM session for each user. The zero value is ready.
type sessions struct {
	mu    sync.Mutex
	byUID map[uint32]*heldSession
}

type heldSession struct {
	openedBy *login.Login
	ready    chan struct{} // Closed once the two below are set.
	session  *login.Session
	err      error
}

// hold returns once l's user has a session. Only a refusal by a module that l needs is an error.
func (s *sessions) hold(ctx context.Context, l *login.Login) error {
	held := s.find(l)
	select {
	case <-held.ready:
	case <-ctx.Done():
		return ctx.Err()
	}
	if l.NeedsPAM && errors.Is(held.err, login.ErrRefused) {
		return held.err
	}
	return nil
}

func (s *sessions) find(l *login.Login) *heldSession {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.byUID[l.UID]
	if old != nil && old.serves(l) {
		return old
	}
	held := &heldSession{openedBy: l, ready: make(chan struct{})}
	if s.byUID == nil {
		s.byUID = map[uint32]*heldSession{}
	}
	s.byUID[l.UID] = held
	go func() {
		held.session, held.err = login.OpenSession(l.User)
		close(held.ready)
		if old != nil { // Only now, so that the user's services go on.
			old.close((*login.Session).Close)
		}
	}()
	return held
}

// serves reports whether l can do with this session. Where PAM decides who gets in, it is asked for each login.
func (h *heldSession) serves(l *login.Login) bool {
	select {
	case <-h.ready:
	default:
		return true
	}
	if h.err != nil {
		return h.openedBy == l
	}
	return !h.session.Ended() && (h.openedBy == l || !l.NeedsPAM)
}

func (h *heldSession) close(how func(*login.Session)) {
	<-h.ready
	if h.err == nil {
		how(h.session)
	}
}

// take removes the sessions that match, for the caller to close.
func (s *sessions) take(match func(l *login.Login) bool) (taken []*heldSession) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for uid, held := range s.byUID {
		if match(held.openedBy) {
			taken = append(taken, held)
			delete(s.byUID, uid)
		}
	}
	return taken
}

func (s *sessions) keepOnly(uids map[uint32]bool) {
	for _, held := range s.take(func(l *login.Login) bool { return !uids[l.UID] }) {
		go held.close((*login.Session).Close)
	}
}

var (
	// These find the tasks that fail while their user has a process.
	removalByModule  = regexp.MustCompile(`"absent"|"uid"|"move_home"`)
	removalByCommand = regexp.MustCompile(`\b(userdel|deluser|usermod)\b`)
)

// closeForRemoval logs out the users that a task names, if it may delete or renumber them.
// Doing so before every task of root's would stop the services that a play has started for them.
func (s *sessions) closeForRemoval(request *modulev1.Task) {
	removal := removalByCommand
	if request.GetModule() == "user" {
		removal = removalByModule
	}
	named := s.take(func(l *login.Login) bool {
		args := request.GetArgs()
		return l.UID != 0 && bytes.Contains(args, []byte(l.User.Name)) && removal.Match(args)
	})
	for _, held := range named {
		held.close((*login.Session).CloseNow)
	}
}
