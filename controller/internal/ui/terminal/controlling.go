package terminal

import "os"

// Controlling opens this process's own terminal, wherever its standard streams lead.
func Controlling() (*os.File, error) { return os.OpenFile("/dev/tty", os.O_RDWR, 0) }

// HasControlling says whether there is such a terminal.
func HasControlling() bool {
	tty, err := Controlling()
	return err == nil && tty.Close() == nil
}
