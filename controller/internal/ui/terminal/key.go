package terminal

import (
	"time"

	"golang.org/x/sys/unix"
)

// keyInterval is how often the terminal looks whether a key is wanted.
const keyInterval = 100 * time.Millisecond

// OnKey calls pressed for each key, while wanted says so and no question is being asked, until Close.
// At other times it leaves the keyboard alone, so that what is typed ahead stays for the shell.
func (t *Terminal) OnKey(wanted func() bool, pressed func()) {
	t.listening.Go(func() {
		for {
			select {
			case <-t.closing:
				return
			case <-time.After(keyInterval):
			}
			if t.Interactive() && wanted() && t.asker.TryAcquire(1) {
				t.readKeys(wanted, pressed)
				t.asker.Release(1)
			}
		}
	})
}

func (t *Terminal) readKeys(wanted func() bool, pressed func()) {
	m, err := keyModes(int(t.in.Fd()))
	if err != nil {
		return
	}
	t.update(func() { t.modes = m })
	defer t.update(func() { t.modes = nil })
	defer m.restore()
	for t.questions.Load() == 0 && t.Interactive() && wanted() {
		select {
		case <-t.closing:
			return
		default:
		}
		// Each time, since the shell sets its own across Ctrl-Z and fg.
		if m.apply() != nil {
			return
		}
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(m.fd), Events: unix.POLLIN}}, int(pollInterval.Milliseconds()))
		if ready <= 0 || !inForeground(t.in) {
			continue
		}
		if n, _ := unix.Read(m.fd, make([]byte, 256)); n <= 0 { // The terminal has hung up.
			return
		}
		go pressed()
	}
}
