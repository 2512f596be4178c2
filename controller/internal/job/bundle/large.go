package bundle

import (
	"crypto/sha256"
	"hash"
	"hash/crc32"
	"io"
	"io/fs"
	"os"

	"github.com/drover-project/drover/internal/wire"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// Large is the size from which a job hashes a file as it sends it, while the server stores what has come.
const Large = wire.ChunkSize

// DataField is the number of a DownloadResponse's data, for a wire.Frame.
const DataField = 2

// Unsummed is the kind of a regular file whose sums are yet to come.
func Unsummed() *controllerv1.File_Sha256 { return &controllerv1.File_Sha256{Sha256: []byte{}} }

// IsUnsummed says whether a file is of that kind.
func IsUnsummed(file *controllerv1.File) bool {
	return file.GetSha256() != nil && len(file.GetSha256()) == 0
}

// SetSums completes such a file.
func SetSums(file *controllerv1.File, sums *controllerv1.Sums) {
	file.Kind = &controllerv1.File_Sha256{Sha256: sums.GetSha256()}
	file.Crc32C = new(sums.GetCrc32C())
}

// NewCRC works out a file's Crc32C.
func NewCRC() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

// SendLarge hands the first size bytes of a file to send, in parts that send must not keep, and gives their sums.
func SendLarge(at string, size int64, send func([]byte) error) (*controllerv1.Sums, error) {
	in, err := open(at, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	sum, crc := sha256.New(), NewCRC()
	buffer := wire.Buffers().Get(wire.ChunkSize)
	defer wire.Buffers().Put(buffer)
	for size > 0 {
		part := (*buffer)[:min(size, wire.ChunkSize)]
		if _, err := io.ReadFull(in, part); err != nil {
			return nil, &fs.PathError{Op: "read", Path: at, Err: err}
		}
		if err := send(part); err != nil {
			return nil, err
		}
		sum.Write(part)
		crc.Write(part)
		size -= int64(len(part))
	}
	return &controllerv1.Sums{Sha256: sum.Sum(nil), Crc32C: crc.Sum32()}, nil
}
