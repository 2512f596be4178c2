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

// CheckNetworkGuard says why jobs can't be kept from this machine's local addresses.
func CheckNetworkGuard() error { return CheckLandlock() }

func guardNetwork(*networkPolicy) error { return CheckNetworkGuard() }

// CheckSession has nothing to refuse where no server runs.
func CheckSession() error { return nil }
