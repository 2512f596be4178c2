package bundle

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/drover-project/drover/internal/filetree"
)

const (
	// stampSize is that of five numbers. A record is a file's stamp and its SHA-256, and the last is followed by a CRC-32 of all.
	stampSize  = 40
	recordSize = stampSize + sha256.Size
	// settleTime is more than any file system's clock takes to tick. Until then a file can change again and keep its stamp.
	settleTime = 2 * time.Second
	// fewestSums is about where keeping them saves any time.
	fewestSums = 100
	sumsLife   = 30 * 24 * time.Hour
)

// sums spares a client from reading again the files that have not changed since its last job. Any failure only costs that time.
type sums struct {
	path    string
	old     map[[stampSize]byte][]byte
	settled int64

	mu    sync.Mutex
	fresh []byte // The records to save.
	grown bool
}

func loadSums(path string) *sums {
	s := &sums{path: path, settled: time.Now().Add(-settleTime).UnixNano()}
	data, _ := os.ReadFile(path)
	if len(data)%recordSize != crc32.Size {
		return s
	}
	records := data[:len(data)-crc32.Size]
	if !bytes.Equal(data[len(records):], checksum(records)) {
		return s
	}
	s.old = make(map[[stampSize]byte][]byte, len(records)/recordSize)
	s.fresh = make([]byte, 0, len(data))
	for record := range slices.Chunk(records, recordSize) {
		s.old[[stampSize]byte(record)] = record[stampSize:]
	}
	return s
}

func checksum(records []byte) []byte {
	return binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(records))
}

func stampOf(info fs.FileInfo) [stampSize]byte { return encodeStamp(filetree.StampOf(info)) }

func encodeStamp(s filetree.Stamp) (stamp [stampSize]byte) {
	for i, n := range []uint64{s.Device, s.Inode, uint64(s.Size), uint64(s.Modified), uint64(s.Changed)} {
		binary.BigEndian.PutUint64(stamp[i*8:], n)
	}
	return stamp
}

// find gives a file's sum, or nil if it must be read.
func (s *sums) find(name string) (sum []byte, info fs.FileInfo) {
	if len(s.old) == 0 {
		return nil, nil
	}
	info, err := os.Stat(name)
	if err != nil {
		return nil, nil
	}
	return s.old[stampOf(info)], info
}

// keep takes the sum of a file that was as info says before it was read.
func (s *sums) keep(info fs.FileInfo, sum []byte) {
	if filetree.StampOf(info).Changed > s.settled {
		return
	}
	stamp := stampOf(info)
	isNew := s.old[stamp] == nil
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fresh = append(append(s.fresh, stamp[:]...), sum...)
	s.grown = s.grown || isNew
}

func (s *sums) save() {
	if s.path != "" && s.grown && len(s.fresh) >= fewestSums*recordSize {
		keepInCache(s.path, s.fresh, checksum(s.fresh))
	}
}

// keepInCache replaces a file, with no sync. It also removes those of projects that have not changed for long, or are gone.
func keepInCache(path string, parts ...[]byte) {
	dir := filepath.Dir(path)
	_ = os.MkdirAll(dir, 0o700) // If it fails, so does the next.
	file, err := os.CreateTemp(dir, "")
	if err != nil {
		return
	}
	defer os.Remove(file.Name())
	_, err = file.Write(slices.Concat(parts...))
	if errors.Join(err, file.Close()) != nil || os.Rename(file.Name(), path) != nil {
		return
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > sumsLife {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
