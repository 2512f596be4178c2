package login

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/drover-project/drover/internal/sys/account"
)

// sessionTimeout bounds the opening of a session, and its end.
const sessionTimeout = 30 * time.Second

// ErrRefused says that the host's PAM stack did not let the user in.
var ErrRefused = errors.New("the host refuses the login")

func runtimeDir(user account.User) string { return fmt.Sprint("/run/user/", user.UID) }

// Session is a real PAM session, which su holds open. While it lasts, systemd keeps the user's
// runtime folder and service manager. No task runs inside it, so a task's cgroup stays the agent's to end.
type Session struct {
	user  account.User
	input io.Closer
	ended chan struct{}
}

// OpenSession needs root. The session ends with Close, or with this process.
func OpenSession(user account.User) (*Session, error) {
	// cat answers once the session is open, and reads no profile.
	cmd := exec.Command("su", "--login", "--shell", "/bin/cat", "--", user.Name) //nolint:noctx // It outlives the call.
	var said bytes.Buffer
	cmd.Env = []string{"PATH=" + defaultPath}
	cmd.Dir = "/"
	cmd.Stderr = &said
	cmd.WaitDelay = time.Second
	input, inErr := cmd.StdinPipe()
	output, outErr := cmd.StdoutPipe()
	if err := cmp.Or(inErr, outErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	defer time.AfterFunc(sessionTimeout, func() { _ = cmd.Process.Kill() }).Stop()
	_, _ = input.Write([]byte{0})                   // A failure shows on reading.
	_, err := bufio.NewReader(output).ReadString(0) // PAM's modules may print first.
	if err != nil {
		_ = cmd.Wait()
		return nil, fmt.Errorf("%w of %s: %s", ErrRefused, user.Name, cmp.Or(strings.TrimSpace(said.String()), "PAM gave no answer"))
	}
	s := &Session{user: user, input: input, ended: make(chan struct{})}
	go func() {
		defer close(s.ended)
		_ = cmd.Wait()
	}()
	return s, nil
}

// Ended reports whether the session is over, as after loginctl terminate-user.
func (s *Session) Ended() bool {
	select {
	case <-s.ended:
		return true
	default:
		return false
	}
}

// Close logs the user out. systemd stops their service manager some seconds later, unless it has other reasons to keep it.
func (s *Session) Close() { _ = s.input.Close() }

// CloseNow is Close, but does not leave the service manager those seconds, in which userdel would refuse.
func (s *Session) CloseNow() {
	s.Close()
	ctx, cancel := context.WithTimeout(context.Background(), sessionTimeout)
	defer cancel()
	select {
	case <-s.ended:
	case <-ctx.Done():
	}
	uid := strconv.FormatUint(uint64(s.user.UID), 10)
	for range 10 { // logind takes a moment to see the session go.
		state, err := exec.CommandContext(ctx, "loginctl", "show-user", "--property=State", "--value", uid).Output()
		if err != nil || string(state) == "lingering\n" {
			return
		}
		if string(state) == "closing\n" {
			_ = exec.CommandContext(ctx, "systemctl", "stop", "user@"+uid+".service").Run() // If it fails, userdel says why.
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
}
