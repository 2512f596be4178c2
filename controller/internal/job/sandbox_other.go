//go:build !linux

package job

import (
	"errors"
	"syscall"
)

// CheckLandlock says why this kernel can't keep a job from its server's files.
func CheckLandlock() error { return errors.New("a server needs Linux to isolate its jobs") }

func (Sandbox) enter() (accounts, error) { return nil, CheckLandlock() }

// CanHaveView is true only on Linux.
func CanHaveView() bool { return false }

// Attributes are those to start the job's process with.
func (Sandbox) Attributes() *syscall.SysProcAttr { return nil }

// CheckSession has nothing to refuse where no server runs.
func CheckSession() error { return nil }
