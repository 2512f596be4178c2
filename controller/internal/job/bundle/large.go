package bundle

import (
	"hash"
	"hash/crc32"

	"github.com/drover-project/drover/internal/wire"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// Large is the size from which a job sends a file unread, and leaves its sums to the server.
const Large = wire.ChunkSize

// DataField is the number of a DownloadResponse's data, for a wire.Frame.
const DataField = 2

// Unsummed is the kind of a regular file whose SHA-256 has not been worked out.
func Unsummed() *controllerv1.File_Sha256 { return &controllerv1.File_Sha256{Sha256: []byte{}} }

// IsUnsummed says whether a file is of that kind.
func IsUnsummed(file *controllerv1.File) bool {
	return file.GetSha256() != nil && len(file.GetSha256()) == 0
}

// NewCRC works out a file's Crc32C.
func NewCRC() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }
