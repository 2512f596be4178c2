//go:build !linux

package overlay

func (*Tree) fill(func(string) error) error { return ErrMount }

// Lend works only on Linux.
func (*Tree) Lend(string, string, int, func() error) error { return ErrMount }
