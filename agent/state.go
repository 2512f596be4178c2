package agent

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// ErrStateInUse says that another agent runs on the same state folder.
var ErrStateInUse = errors.New("another agent is using it")

func lockState(dir string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the state folder: %w", err)
	}
	// Not the folder itself, which is locked for a moment to change the credentials in it.
	lock, err := os.OpenFile(dir+"/agent.lock", os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, fmt.Errorf("lock the state folder: %w", err)
	}
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = lock.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			err = fmt.Errorf("%w; stop that one, or give this one a folder of its own", ErrStateInUse)
		}
		return nil, fmt.Errorf("lock the state folder %s: %w", dir, err)
	}
	return func() {
		_ = unix.Flock(int(lock.Fd()), unix.LOCK_UN) // A child that is just starting shares the descriptor.
		_ = lock.Close()
	}, nil
}
