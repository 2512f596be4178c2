package bundle

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"

	"github.com/drover-project/drover/internal/filetree"
)

// The file of a kept list has the selection's key, the list's SHA-256, the size of the witness's records,
// the records, a CRC-32 of all that, and the list.
const (
	sumAt     = sha256.Size
	sizeAt    = sumAt + sha256.Size
	recordsAt = sizeAt + 4
)

// Recalled is what Collect gave for a selection before, and would give again.
type Recalled struct {
	// Sum is the SHA-256 of the list.
	Sum []byte

	file *os.File // It stays open, since another client may replace it.
	list *io.SectionReader
}

// Recall gives nil unless Collect has kept a list for the selection, and nothing in it has changed since.
// That takes one system call for each file, and no more.
func Recall(s Selection) *Recalled {
	c, err := newCollector(s)
	if err != nil || c.witness == nil {
		return nil
	}
	file, err := os.Open(c.listPath())
	if err != nil {
		return nil
	}
	recalled, err := c.recall(file)
	if err != nil {
		_ = file.Close()
	}
	return recalled
}

func (c *collector) recall(file *os.File) (*Recalled, error) {
	head := make([]byte, recordsAt)
	if _, err := io.ReadFull(file, head); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(head[sizeAt:])
	if !bytes.Equal(head[:sumAt], c.key()) || size > MaxMessage {
		return nil, errDiffers
	}
	end := recordsAt + int(size)
	kept := make([]byte, end+crc32.Size)
	if _, err := file.ReadAt(kept, 0); err != nil {
		return nil, err
	}
	if !bytes.Equal(kept[end:], checksum(kept[:end])) {
		return nil, errDiffers
	}
	if err := lookAgain(kept[recordsAt:end], c.See); err != nil {
		return nil, err
	}
	return &Recalled{Sum: head[sumAt:sizeAt], file: file, list: io.NewSectionReader(file, int64(len(kept)), MaxMessage)}, nil
}

// List reads the encoded FileList.
func (r *Recalled) List() ([]byte, error) {
	list, err := io.ReadAll(io.NewSectionReader(r.list, 0, MaxMessage))
	if sum := sha256.Sum256(list); err != nil || !bytes.Equal(sum[:], r.Sum) {
		damage := fmt.Errorf("%s was damaged, and has been removed; try again", r.file.Name())
		return nil, errors.Join(damage, err, os.Remove(r.file.Name()))
	}
	return list, nil
}

// listPath is the same for selections that differ only in what is private.
func (c *collector) listPath() string {
	return fmt.Sprintf("%s-%x", c.Sums, sha256.Sum224(fmt.Appendf(nil, "%q %q", c.roots, c.Partial)))
}

// key stands for all that a list depends on besides what its witness has seen.
func (c *collector) key() []byte {
	home, _ := os.UserHomeDir()
	groups, _ := os.Getgroups()
	key := sha256.New()
	fmt.Fprintf(key, "%q %q %q %q %d %d %d", c.roots, c.Partial, c.witness.cwd, home, os.Geteuid(), os.Getegid(), groups)
	for _, info := range c.private {
		stamp := filetree.StampOf(info)
		fmt.Fprintln(key, stamp.Device, stamp.Inode)
	}
	return key.Sum(nil)
}

// keepList is for Recall. Any failure only costs time.
func (c *collector) keepList() {
	if c.witness == nil || c.witness.unsure || len(c.files) < fewestSums {
		return
	}
	list, err := Encode(c.files)
	if err != nil || len(list) > MaxMessage {
		return
	}
	sum, records := sha256.Sum256(list), c.witness.records
	kept := slices.Concat(c.key(), sum[:], binary.BigEndian.AppendUint32(nil, uint32(len(records))), records)
	keepInCache(c.listPath(), kept, checksum(kept), list)
}
