package server

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/controller/internal/server/runner"
	"github.com/drover-project/drover/controller/internal/server/store"
)

// Check says what would stop Start, by taking its steps. It changes nothing, and answers no call.
func Check(ctx context.Context, options Options) error {
	if _, err := checkMachine(options); err != nil {
		return err
	}
	if err := checkDatabase(ctx, options); err != nil {
		return err
	}
	ctx, closePorts := context.WithCancel(ctx)
	defer closePorts()
	s := assemble(options, database{})
	s.besideRunning = isServing(options.Home)
	return s.listen(ctx)
}

// checkMachine says why jobs can't run here, or else whether it takes Landlock to confine them.
func checkMachine(options Options) (landlock bool, err error) {
	if landlock, err = runner.NeedsLandlock(); err != nil {
		return false, err
	}
	if err := runner.CheckSession(options.Lab); err != nil {
		return false, err
	}
	if info, err := os.Stat(options.WorkDir); err != nil || !info.IsDir() {
		return false, fmt.Errorf("work_dir: %s is no folder; make it, or name another", options.WorkDir)
	}
	if err := checkWritable(options.WorkDir); err != nil {
		return false, fmt.Errorf("work_dir: %w; name another folder", err)
	}
	return landlock, options.Notifications.CheckFiles()
}

func checkWritable(path string) error {
	if err := unix.Access(path, unix.R_OK|unix.W_OK); err != nil {
		return fmt.Errorf("the server can't write to %s: %w", path, err)
	}
	return nil
}

// checkDatabase is openDatabase without its changes.
func checkDatabase(ctx context.Context, options Options) error {
	state := StateDir(options.Home)
	if !exists(state) {
		state = options.Home
	}
	if err := checkWritable(state); err != nil {
		return err
	}
	key, err := readSecretKey(options.Home)
	if errors.Is(err, fs.ErrNotExist) {
		key = make([]byte, store.KeySize)
	} else if err != nil {
		return err
	}
	if options.DatabaseURL != "" {
		return checkReplica(ctx, options, key)
	}
	path := SQLitePath(options.Home)
	if !exists(path) {
		return checkNotMoved(path)
	}
	if err := checkWritable(path); err != nil {
		return err
	}
	return store.CheckSQLite(ctx, path)
}

// servingPath is a file that each running server of a home holds a shared lock on.
func servingPath(home string) string { return filepath.Join(StateDir(home), "serving.lock") }

// markServing lasts until ctx ends.
func markServing(ctx context.Context, home string) error {
	mark, err := os.OpenFile(servingPath(home), os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = mark.Close() })
	return unix.Flock(int(mark.Fd()), unix.LOCK_SH)
}

// isServing says whether a server of this home is running. In a reload, systemd says so, whatever its release.
func isServing(home string) bool {
	if os.Getenv("MAINPID") != "" {
		return true
	}
	file, err := os.Open(servingPath(home))
	if err != nil {
		return false
	}
	defer file.Close()
	return unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil
}
