package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/identity"
	"github.com/drover-project/drover/internal/sys/account"
	"github.com/drover-project/drover/internal/sys/login"
	agentv1 "github.com/drover-project/drover/proto/drover/agent/v1"
)

// keepLogin is how long a login outlasts its last task, as Ansible's SSH connections do.
const keepLogin = 60 * time.Second

// users works out how each task is to run. As under Ansible, a user logs in
// once for each connection, and become takes the host as it is for each task.
type users struct {
	configured string // The default user.
	ownEnv     []string
	ownDir     string // Set if the agent's own user does not log in, but goes on from this process, in this folder.
	guest      bool   // In a container no user logs in: each goes on from this process, as with `docker exec`.
	self       func() account.User
	sessions   sessions

	mu     sync.Mutex
	logins map[loginKey]*keptLogin
}

type loginKey struct {
	peer *identity.Peer // Each connection has its own.
	user account.User
}

type becomeKey struct {
	user account.User
	how  login.Switch
}

// keptLogin is a login, and the changes of user that have started from it.
type keptLogin struct {
	*login.Login
	used time.Time // users.mu guards it.

	mu     sync.Mutex
	became map[becomeKey]*login.Login
}

// entry is how a task reached its user. With no become, the two are the same.
type entry struct{ first, task *login.Login }

// surroundings are a task's environment and working folder.
type surroundings struct {
	entries [][]byte
	dir     string
	home    string
}

func newUsers(config Config) *users {
	return &users{
		configured: config.DefaultUser, ownEnv: config.Env, self: sync.OnceValue(account.Current), logins: map[loginKey]*keptLogin{},
	}
}

func (u *users) defaultName() string { return cmp.Or(u.configured, u.self().Name) }

// resolve finds a user that the agent can run tasks as.
func (u *users) resolve(name string) (account.User, error) {
	return u.find(name, "become_user, remote_user and ansible_user")
}

// lookUp is resolve for a session.
func (u *users) lookUp(name string) (account.User, error) { return u.find(name, "--user") }

func (u *users) find(name, namedBy string) (account.User, error) {
	self := u.self()
	name = cmp.Or(name, u.defaultName())
	if name == self.Name && self.UID != 0 {
		return self, nil
	}
	lookUp := account.Lookup
	if u.guest {
		lookUp = containerUser
	}
	found, err := lookUp(name)
	switch {
	case err != nil && name == self.Name:
		return self, nil
	case err != nil:
		return found, fmt.Errorf("%w; check %s", err, namedBy)
	case self.UID != 0 && found.UID != self.UID:
		return found, fmt.Errorf("can't run as %s: Drover runs here as %s, and only root can change user", found.Name, self.Name)
	}
	return found, nil
}

// checkExpiry never refuses root, since there may be no other way into the host.
func (u *users) checkExpiry(user account.User, logsIn bool) error {
	switch now := time.Now(); {
	case user.UID == 0 || u.self().UID != 0:
		return nil
	case user.Expired(now):
		return fmt.Errorf("the account of %s has expired; open it again as root, with `chage --expiredate -1 %[1]s`", user.Name)
	case logsIn && user.Inactive(now):
		return fmt.Errorf("the account of %s is locked, since its password expired; set a new one as root", user.Name)
	}
	return nil
}

// enter logs in, and then changes to user if become is set.
func (u *users) enter(peer *identity.Peer, user account.User, become *agentv1.Become) (entry, *agentv1.Refusal) {
	first := user
	var err error
	if become != nil {
		first = u.loginUser(become.GetFrom(), user)
		err = u.checkExpiry(user, false)
	}
	if err = cmp.Or(u.checkExpiry(first, true), err); err != nil {
		return entry{}, refuse(agentv1.Reason_REASON_DENIED, "%v", err)
	}
	kept, barredBy := u.logIn(loginKey{peer, first})
	if barredBy != "" {
		return entry{}, refuse(agentv1.Reason_REASON_BUSY, "only root may log in while %s exists, as it does while a host boots", barredBy)
	}
	if become == nil {
		return entry{kept.Login, kept.Login}, nil
	}
	how := login.Switch{Su: become.GetSu(), KeepEnv: become.GetKeepEnv(), GoHome: become.GetGoHome()}
	return entry{kept.Login, kept.become(becomeKey{user, how})}, nil
}

// loginUser lends target's account to a user who has none: one that was only for SSH may have gone with it.
func (u *users) loginUser(name string, target account.User) account.User {
	found, err := u.resolve(name)
	if err != nil {
		found = target
		found.Name = cmp.Or(name, u.defaultName())
	}
	return found
}

// logIn returns the connection's login, or else the file that bars a new one.
func (u *users) logIn(key loginKey) (kept *keptLogin, barredBy string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	kept = u.logins[key]
	if kept == nil {
		u.mu.Unlock() // A directory service may be slow.
		opened := u.open(key.user)
		u.mu.Lock()
		if barredBy = opened.Barred(); barredBy != "" && u.self().UID == 0 {
			return nil, barredBy
		}
		kept = cmp.Or(u.logins[key], &keptLogin{Login: opened, became: map[becomeKey]*login.Login{}})
		u.logins[key] = kept
	}
	kept.used = time.Now()
	return kept, ""
}

func (u *users) open(user account.User) *login.Login {
	if u.ownDir != "" && user.UID == u.self().UID {
		return login.Inherited(user, u.ownEnv, u.ownDir)
	}
	if u.guest {
		rootsHome := func(entry string) bool { return entry == "HOME="+u.self().Home }
		return login.Inherited(user, slices.DeleteFunc(slices.Clone(u.ownEnv), rootsHome), u.ownDir)
	}
	return login.Open(user)
}

func (k *keptLogin) become(key becomeKey) *login.Login {
	groups := key.user.Groups()
	k.mu.Lock()
	defer k.mu.Unlock()
	next := k.became[key]
	if next == nil || next.Stale() || !slices.Equal(next.Groups, groups) {
		next = k.Become(key.user, key.how)
		k.became[key] = next
	}
	return next
}

// process leaves an agent that is not root as it is: it is already part of its user's login.
func (u *users) process(l *login.Login) login.Process {
	if u.self().UID != 0 {
		return login.Own()
	}
	return l.Process
}

// surround opens a PAM session if the task needs one, and gives its environment.
func (u *users) surround(ctx context.Context, e entry, usesRuntimeDir bool) (surroundings, error) {
	// A lab's own user is logged in already.
	inherits := e.task.UID == u.self().UID && u.ownEnv != nil
	// A user who becomes themself has no XDG_RUNTIME_DIR, but a task may name the folder.
	sameUser := e.first == e.task || e.first.UID == e.task.UID && e.task.UID != 0
	wantsRuntimeDir := sameUser && e.first.Registers && usesRuntimeDir
	if u.self().UID == 0 && (e.first.NeedsPAM || wantsRuntimeDir && !inherits) {
		if err := u.sessions.hold(ctx, e.first); err != nil {
			return surroundings{}, err
		}
	}
	env := e.task.Env
	if wantsRuntimeDir {
		env = e.task.EnvAsGranted()
	}
	if inherits && u.ownDir == "" {
		env = slices.Concat(env, u.ownEnv)
	}
	s := surroundings{entries: make([][]byte, len(env)), dir: e.task.Dir}
	for i, entry := range env {
		s.entries[i] = []byte(entry)
		if home, ok := strings.CutPrefix(entry, "HOME="); ok {
			s.home = home
		}
	}
	return s, nil
}

// changeDir is for ansible_sudo_chdir.
func (s *surroundings) changeDir(dir string) error {
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(s.dir, dir)
	}
	s.dir = filepath.Clean(dir)
	s.entries = append(s.entries, []byte("PWD="+s.dir))
	if _, err := os.Stat(s.dir + "/"); err != nil { // With the slash, a file fails too.
		return fmt.Errorf("can't cd to %s, which ansible_sudo_chdir names: %w", s.dir, errors.Unwrap(err))
	}
	return nil
}

// expire ends the logins that have had no task for so long, and the sessions that only they held.
func (u *users) expire(idle time.Duration, working map[*identity.Peer]bool) {
	u.mu.Lock()
	loggedIn := map[uint32]bool{}
	for key, kept := range u.logins {
		if working[key.peer] {
			kept.used = time.Now()
		}
		if time.Since(kept.used) >= idle {
			delete(u.logins, key)
		} else {
			loggedIn[key.user.UID] = true
		}
	}
	u.mu.Unlock()
	u.sessions.keepOnly(loggedIn)
}
