//go:build !linux

package job

import "errors"

// CheckLandlock says why this kernel can't keep a job from its server's files.
func CheckLandlock() error { return errors.New("a server needs Linux to isolate its jobs") }

func (Sandbox) enter() error { return CheckLandlock() }
