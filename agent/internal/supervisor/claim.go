package supervisor

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/drover-project/drover/internal/sys/worker"
)

// whileBusy retries for a moment, since an agent that was just killed takes that long to let go.
func whileBusy(busy syscall.Errno, claim func() error) error {
	for deadline := time.Now().Add(time.Second); ; time.Sleep(20 * time.Millisecond) {
		if err := claim(); !errors.Is(err, busy) || time.Now().After(deadline) {
			return err
		}
	}
}

func lockState(dir string) (*os.File, error) {
	err := os.MkdirAll(dir, 0o700)
	var lock *os.File
	if err == nil {
		lock, err = os.OpenFile(filepath.Join(dir, "supervisor.lock"), os.O_RDONLY|os.O_CREATE, 0o600)
	}
	if err != nil {
		return nil, fmt.Errorf("the state folder (state_dir) can't be used: %w", err)
	}
	err = whileBusy(syscall.EWOULDBLOCK, func() error { return syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) })
	if err != nil {
		_ = lock.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("another agent is using the state folder %s; stop it, or give this one its own state_dir (--state-dir)", dir)
		}
		return nil, fmt.Errorf("lock the state folder %s: %w", dir, err)
	}
	return lock, nil
}

func listen(address string) (file *os.File, bound *net.TCPAddr, err error) {
	if address == "" {
		file, err = worker.NoPort()
		return file, nil, err
	}
	err = whileBusy(syscall.EADDRINUSE, func() (err error) {
		file, bound, err = worker.Listen(address)
		return err
	})
	if errors.Is(err, syscall.EADDRINUSE) {
		err = fmt.Errorf("the port of %s is already in use; stop the program that has it (`ss -ltnp` names it), or set listen (--listen)", address)
	}
	return file, bound, err
}
