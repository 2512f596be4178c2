package safefile

import (
	"bufio"
	"errors"

	"golang.org/x/sys/unix"
)

// uncachedBlock is a multiple of every disk's sector. Go puts so large a buffer at the start of a page.
const uncachedBlock = 1 << 20

// Uncached returns a writer for a large file that will not be read soon. Where the filesystem allows, it goes
// straight to the disk, which spares the kernel filling memory with it. Flush it once, at the end.
func (s *Staged) Uncached() *bufio.Writer {
	return bufio.NewWriterSize(&uncachedWriter{Staged: s, direct: bypassCache(s.fd, true) == nil}, uncachedBlock)
}

type uncachedWriter struct {
	*Staged
	direct bool
}

// Write goes back to the cache at the first data that is not aligned as the disk needs, which is at the latest the last.
func (w *uncachedWriter) Write(data []byte) (int, error) {
	n, err := w.Staged.Write(data)
	if !w.direct || !errors.Is(err, unix.EINVAL) {
		return n, err
	}
	w.direct = false
	if err := bypassCache(w.fd, false); err != nil {
		return n, pathError("write", w.dest, err)
	}
	rest, err := w.Staged.Write(data[n:])
	return n + rest, err
}
