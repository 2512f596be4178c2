package audit

import (
	"os"

	"golang.org/x/sys/unix"
)

// reserve claims disk space past a file's end, without making the file longer. Not every file system can.
func reserve(f *os.File, from, length int64) {
	_ = unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_KEEP_SIZE, from, length)
}
