package bundle

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"strings"
	"sync"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"

	"github.com/drover-project/drover/internal/filetree"
)

// look says what about a path the collector has relied on.
type look byte

const (
	// lookStamp and lookLink are at the stamp of what a path leads to, and of a link itself.
	lookStamp look = iota
	lookLink
	// lookKind is only at whether it leads to a folder.
	lookKind
	// lookContent is lookStamp at a file that Selection.See must see again.
	lookContent
)

// A record is a look, the mark of what that found, the length of a path, and the path.
const (
	markAt   = 1
	lengthAt = markAt + 8
	pathAt   = lengthAt + 2
)

var errDiffers = errors.New("a path is not as it was")

// witness records all that a collector learns from the file system. While each look still finds the same, so would the collector.
// A nil witness records nothing.
type witness struct {
	// cwd ends in a slash. Paths below it are recorded without it, which spares the kernel most of each lookup.
	cwd     string
	settled int64

	mu      sync.Mutex
	records []byte
	trusted map[uint64]bool // The devices whose folders are known to change their stamps with their entries.
	// unsure says that something could change, and no look would tell.
	unsure bool
}

func markOf(how look, folder bool, stamp filetree.Stamp) uint64 {
	if how != lookKind {
		encoded := encodeStamp(stamp)
		return xxhash.Sum64(encoded[:])
	}
	if folder {
		return 1
	}
	return 0
}

// note takes what a path was before it was read. info is nil if the look failed.
func (w *witness) note(how look, name string, info fs.FileInfo) {
	if w == nil {
		return
	}
	var stamp filetree.Stamp
	if info != nil {
		stamp = filetree.StampOf(info)
	}
	folder := info != nil && info.IsDir()
	w.mu.Lock()
	defer w.mu.Unlock()
	if how != lookKind && folder && !w.unsure && !w.trusted[stamp.Device] {
		w.trusted[stamp.Device] = stampsFolders(name)
		w.unsure = !w.trusted[stamp.Device]
	}
	w.unsure = w.unsure || how != lookKind && stamp.Changed > w.settled || len(name) > maxPath
	if w.unsure {
		return
	}
	if below, ok := strings.CutPrefix(name, w.cwd); ok && below != "" {
		name = below
	}
	w.records = append(w.records, byte(how))
	w.records = binary.BigEndian.AppendUint64(w.records, markOf(how, folder, stamp))
	w.records = binary.BigEndian.AppendUint16(w.records, uint16(len(name)))
	w.records = append(w.records, name...)
}

// stat is os.Stat, noted.
func (w *witness) stat(how look, name string) (fs.FileInfo, error) {
	info, err := os.Stat(name)
	w.note(how, name, info)
	return info, err
}

func (w *witness) doubt() {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.unsure = true
}

// lookAgain fails unless each of a witness's records still holds. It hands see the files that it must see again.
func lookAgain(records []byte, see func([]byte) bool) error {
	starts := make([]int32, 0, len(records)/pathAt/2)
	for start := 0; start < len(records); start += pathAt + int(binary.BigEndian.Uint16(records[start+lengthAt:])) {
		starts = append(starts, int32(start))
	}
	starts = append(starts, int32(len(records)))
	return filetree.Spread(len(starts)-1, func(i int) error {
		record := records[starts[i]:starts[i+1]]
		how, name := look(record[0]), string(record[pathAt:])
		if markNow(how, name) != binary.BigEndian.Uint64(record[markAt:]) {
			return errDiffers
		}
		if how != lookContent {
			return nil
		}
		content, err := os.ReadFile(name)
		see(content)
		return err
	})
}

func markNow(how look, name string) uint64 {
	flags := 0
	if how == lookLink {
		flags = unix.AT_SYMLINK_NOFOLLOW
	}
	var stat unix.Stat_t
	if unix.Fstatat(unix.AT_FDCWD, name, &stat, flags) != nil {
		return markOf(how, false, filetree.Stamp{})
	}
	return markOf(how, stat.Mode&unix.S_IFMT == unix.S_IFDIR, filetree.Stamp{
		Device: uint64(stat.Dev), Inode: stat.Ino, Size: stat.Size, //nolint:unconvert // It is narrower on macOS.
		Modified: stat.Mtim.Nano(), Changed: stat.Ctim.Nano(),
	})
}
