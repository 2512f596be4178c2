//go:build !linux

package overlay

import "os"

func (*Tree) fill(func(string) error) error { return ErrMount }

// Lend works only on Linux.
func (*Tree) Lend(string, string, *User, int) error { return ErrMount }

func userNamespace(int) (*os.File, error) { return nil, ErrMount }
