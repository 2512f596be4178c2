package pool

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"time"
)

const socketDirPrefix = "drover-socket-"

// socketParents prefers memory, so that a task can still be sent to clear a full disk.
// A container may have nothing but its root.
func socketParents() []string { return []string{"/dev/shm", "/tmp", os.TempDir(), "/"} }

// privateDir makes a folder that only the plugin's user can enter.
func privateDir(key Key) (dir string, err error) {
	for _, parent := range socketParents() {
		if dir, err = os.MkdirTemp(parent, socketDirPrefix); err == nil {
			break
		}
	}
	if err == nil && key.isOtherUser() {
		if err = os.Lchown(dir, int(key.As.UID), int(key.As.GID)); err != nil {
			_ = os.Remove(dir)
		}
	}
	return dir, err
}

// SweepSockets removes the folders of plugins that were starting when their agent was killed.
func SweepSockets() {
	for _, parent := range socketParents() {
		dirs, _ := filepath.Glob(filepath.Join(parent, socketDirPrefix+"*"))
		for _, dir := range dirs {
			if info, err := os.Lstat(dir); err == nil && info.IsDir() && time.Since(info.ModTime()) > 2*startTimeout {
				_ = os.RemoveAll(dir)
			}
		}
	}
}

// dialProcess connects to a socket only if pid is behind it: the plugin's user could have put another there.
func dialProcess(ctx context.Context, socket string, pid int) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	raw, err := conn.(*net.UnixConn).SyscallConn()
	var peer int
	if err == nil {
		err = raw.Control(func(fd uintptr) { peer = peerPID(int(fd)) })
	}
	if err != nil || peer != pid {
		_ = conn.Close()
		return nil, errors.Join(errors.New("another process holds the plugin's socket"), err)
	}
	return conn, nil
}
