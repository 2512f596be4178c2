package journal

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/drover-project/drover/internal/sys/safefile"
	"github.com/drover-project/drover/internal/sys/sealed"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// A journal's file is HOME/runs/ID.journal: the heading, a mark, then the origin and the records, each sealed and after its length.
// The home's key seals the origin, and before it the journal's own key, which seals the records.
// The mark is the id of the machine's boot while records may be only in memory, and else blank.
const (
	folder   = "runs"
	suffix   = ".journal"
	heading  = "drover journal 1\n"
	markSize = 36
	keySize  = 32
	// maxFileSize has room for the seals of the shortest records.
	maxFileSize = 3 * MaxSize
	// syncAfter is how long a record may wait to reach the disk itself. A sync for each task would cost more than most tasks.
	syncAfter = time.Second
)

// LocalPrefix starts the id of a local run, and never that of a job.
const LocalPrefix = "run-"

// ErrNotFound says that no journal fits.
var ErrNotFound = errors.New("no such journal")

// ErrHeld says that another process has the journal.
var ErrHeld = errors.New("under way in another process; wait until that has ended")

// File is the Store of a local run, or of a lone server's job. It holds the file's lock until it is closed.
type File struct {
	ID     string
	Origin *controllerv1.Origin
	// Records holds those that the file had when it was opened.
	Records []byte

	file   *os.File
	key    *sealed.Key
	secret []byte // Of the journal's own key.
	count  int
	buffer []byte
	dirty  atomic.Bool
	// mayLackRecords says that the machine has stopped while the run was under way.
	mayLackRecords bool
	marked         bool // By this process.
}

// bootMark is the same for every boot where the system has no id for them.
func bootMark() []byte {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return append(id, blankMark()...)[:markSize]
}

func blankMark() []byte { return bytes.Repeat([]byte{' '}, markSize) }

func pathOf(home, id string) string { return filepath.Join(home, folder, id+suffix) }

// NewID names a local run.
func NewID() string { return LocalPrefix + strings.ToLower(rand.Text()[:8]) }

// Create starts a journal in a controller's home, and removes those that have expired.
func Create(home, id string, origin *controllerv1.Origin) (*File, error) {
	encoded, err := proto.Marshal(origin)
	if err != nil {
		return nil, err
	}
	f := &File{ID: id, Origin: origin, marked: true, secret: make([]byte, keySize)}
	_, _ = rand.Read(f.secret) // It never fails.
	f.key, err = sealed.HomeKey(home)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Join(home, folder), 0o700); err != nil {
		return nil, err
	}
	sweep(home)
	f.file, err = os.OpenFile(pathOf(home, f.ID), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	err = syscall.Flock(int(f.file.Fd()), syscall.LOCK_EX)
	if err == nil {
		_, err = f.file.Write(f.seal(append([]byte(heading), bootMark()...), slices.Concat(f.secret, encoded)))
	}
	if err == nil {
		f.key, err = sealed.NewKey(f.secret)
	}
	if err != nil {
		f.Discard()
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *File) place() string { return heading + f.ID + "/" + strconv.Itoa(f.count) }

func (f *File) seal(data, record []byte) []byte {
	start := len(data)
	data = f.key.Seal(append(data, 0, 0, 0, 0), record, f.place())
	binary.BigEndian.PutUint32(data[start:], uint32(len(data)-start-lengthSize))
	f.count++
	return data
}

// markInUse must come before the first record of a process.
func (f *File) markInUse() error {
	if f.marked {
		return nil
	}
	err := f.mark(bootMark())
	f.marked = err == nil
	return err
}

// Lend gives what another process needs to append in this one's place. That opens no other journal.
func (f *File) Lend() (*os.File, *controllerv1.JournalLoan, error) {
	return f.file, &controllerv1.JournalLoan{Key: f.secret, Count: int64(f.count)}, f.markInUse()
}

// Borrow gives the journal that another process has lent. It is for the lender to close or remove it.
func Borrow(id string, file *os.File, loan *controllerv1.JournalLoan) (*File, error) {
	key, err := sealed.NewKey(loan.GetKey())
	return &File{ID: id, file: file, key: key, count: int(loan.GetCount()), marked: true}, err
}

// Append implements Store.
func (f *File) Append(records []byte) error {
	if err := f.markInUse(); err != nil {
		return err
	}
	f.buffer = f.buffer[:0]
	for record := range frames(records) {
		f.buffer = f.seal(f.buffer, record)
	}
	if _, err := f.file.Write(f.buffer); err != nil {
		return fmt.Errorf("its journal could not be written: %w", err)
	}
	if !f.dirty.Swap(true) {
		time.AfterFunc(syncAfter, f.sync)
	}
	return nil
}

// cut takes bytes off the end of the file.
func (f *File) cut(bytes int) error {
	size, err := f.file.Seek(-int64(bytes), io.SeekEnd)
	if err != nil {
		return err
	}
	return f.file.Truncate(size)
}

// mark puts the mark on the disk, after all records so far.
func (f *File) mark(mark []byte) error {
	if err := f.file.Sync(); err != nil {
		return err
	}
	if _, err := f.file.WriteAt(mark, int64(len(heading))); err != nil {
		return err
	}
	return f.file.Sync()
}

func (f *File) sync() {
	if f.dirty.Swap(false) {
		_ = f.file.Sync() // The records are with the kernel either way.
	}
}

// Empty is all that a borrower can do to discard a journal.
func (f *File) Empty() {
	f.dirty.Store(false)
	_ = f.file.Truncate(0)
}

// Discard implements Store.
func (f *File) Discard() {
	f.dirty.Store(false)
	f.marked = false
	_ = os.Remove(f.file.Name())
}

// Close lets another process resume the run.
func (f *File) Close() {
	if f.marked {
		_ = f.mark(blankMark()) // If the mark stays, a resume after a reboot only asks first.
	}
	safefile.Unlock(f.file)
}

// sweep removes the journals that have expired, and lists the ids of the rest, the latest first.
func sweep(home string) (ids []string) {
	entries, _ := os.ReadDir(filepath.Join(home, folder)) // With no folder there are none.
	written := map[string]time.Time{}
	for _, entry := range entries {
		id, isJournal := strings.CutSuffix(entry.Name(), suffix)
		info, err := entry.Info()
		switch {
		case !isJournal || err != nil:
		case time.Since(info.ModTime()) > Life:
			_ = os.Remove(pathOf(home, id))
		default:
			ids = append(ids, id)
			written[id] = info.ModTime()
		}
	}
	slices.SortFunc(ids, func(a, b string) int { return written[b].Compare(written[a]) })
	return ids
}

// Last gives the id of the last unfinished run that was started in dir.
func Last(home, dir string) (string, error) {
	ids := sweep(home)
	if len(ids) == 0 {
		return "", ErrNotFound
	}
	key, err := sealed.HomeKey(home)
	if err != nil {
		return "", err
	}
	for _, id := range ids {
		f := &File{ID: id, key: key}
		if f.file, err = os.Open(pathOf(home, id)); err != nil {
			continue // Its run has just succeeded.
		}
		err = f.readOrigin()
		f.file.Close()
		if err == nil && string(f.Origin.GetDir()) == dir {
			return id, nil
		}
	}
	return "", ErrNotFound
}

// Open takes a journal for this process alone, to resume its run.
func Open(home, id string) (*File, error) {
	if !slices.Contains(sweep(home), id) {
		return nil, ErrNotFound
	}
	key, err := sealed.HomeKey(home)
	if err != nil {
		return nil, err
	}
	f := &File{ID: id, key: key}
	f.file, err = os.OpenFile(pathOf(home, id), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	if err := f.take(); err != nil {
		f.file.Close()
		return nil, err
	}
	return f, nil
}

// CheckWhole refuses a journal whose last records may be missing, unless the user has chosen for all unknown outcomes.
func (f *File) CheckWhole(choices *controllerv1.Resume) error {
	if _, chosen := choices.GetRunUnknown()[""]; chosen || !f.mayLackRecords {
		return nil
	}
	return fmt.Errorf("the controller's machine stopped during %s, so the tasks of its last second may not be in the journal, "+
		"and would run again; check the hosts, then add --unknown run or --unknown skip", f.ID)
}

func (f *File) take() error {
	err := syscall.Flock(int(f.file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("%s is %w", f.ID, ErrHeld)
	} else if err != nil {
		return err
	}
	switch info, err := os.Stat(f.file.Name()); {
	case errors.Is(err, fs.ErrNotExist):
		return ErrNotFound // The process that held it has just succeeded.
	case err == nil && info.Size() <= int64(len(heading)+markSize): // A borrower has emptied it, and its lender has died.
		f.Discard()
		return ErrNotFound
	case err == nil && info.Size() > maxFileSize:
		return fmt.Errorf("%s is larger than a journal can be", f.file.Name())
	}
	err = f.readOrigin()
	if err == nil {
		err = f.readRecords()
	}
	if err != nil {
		return fmt.Errorf("%s can't be read: %w", f.file.Name(), err)
	}
	return nil
}

func (f *File) readOrigin() error {
	start := make([]byte, len(heading)+markSize+lengthSize)
	if _, err := io.ReadFull(f.file, start); err != nil {
		return sealed.ErrUnreadable
	}
	if !bytes.HasPrefix(start, []byte(heading)) {
		return fmt.Errorf("it is not of format version %d, which this drover reads", Version)
	}
	mark := start[len(heading):][:markSize]
	f.mayLackRecords = !bytes.Equal(mark, blankMark()) && !bytes.Equal(mark, bootMark())
	data, err := io.ReadAll(io.LimitReader(f.file, int64(binary.BigEndian.Uint32(start[len(heading)+markSize:]))))
	if err != nil {
		return err
	}
	data, err = f.key.Open(nil, data, f.place())
	if err != nil {
		return err
	}
	f.count++
	f.secret = data[:min(len(data), keySize)]
	f.key, err = sealed.NewKey(f.secret)
	if err != nil {
		return err
	}
	f.Origin = &controllerv1.Origin{}
	return proto.Unmarshal(data[keySize:], f.Origin)
}

// readRecords cuts off a torn last record. Damage before the end is an error, since the steps after it would run again.
func (f *File) readRecords() error {
	data, err := io.ReadAll(f.file)
	if err != nil {
		return err
	}
	torn := data
	for frame, rest := range frames(data) {
		record, err := f.key.Open(f.buffer[:0], frame, f.place())
		if err != nil {
			break
		}
		f.buffer = record
		f.Records = appendFrame(f.Records, record)
		f.count++
		torn = rest
	}
	if len(torn) == 0 {
		return nil
	}
	if f.holdsNextRecord(torn) {
		return sealed.ErrUnreadable
	}
	return f.cut(len(torn))
}

// holdsNextRecord reports whether anything but zeros follows an unreadable record, whose length may be what is damaged.
func (f *File) holdsNextRecord(data []byte) bool {
	for _, rest := range frames(data) {
		return len(bytes.Trim(rest, "\x00")) > 0
	}
	f.count++
	defer func() { f.count-- }()
	for at := lengthSize; at < len(data); at++ {
		for frame := range frames(data[at:]) {
			if len(frame) > 1<<16 {
				break // Chance gives many long ones, and trying each would take too long.
			}
			if _, err := f.key.Open(nil, frame, f.place()); err == nil {
				return true
			}
			break
		}
	}
	return false
}
