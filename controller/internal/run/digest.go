package run

import (
	"crypto/sha256"
	"encoding/binary"
	"strconv"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// Digest is the same for two specs that ask for the same work on the same files, but for those at the paths in except.
// It leaves out what differs from one checkout or terminal to the next, such as the times of files and how much is shown,
// and the vault passwords.
func Digest(spec *Spec, except ...*controllerv1.File) ([]byte, error) {
	return DigestWith(spec, ContentDigest(spec.GetFiles(), except...))
}

// DigestWith is Digest for a spec whose files have this ContentDigest, whether it has them or names a list of them.
func DigestWith(spec *Spec, content [sha256.Size]byte) ([]byte, error) {
	work := WithoutFiles(spec)
	work.VaultPasswords = nil
	work.Title = ""
	work.Verbosity = 0
	work.Stream = nil
	work.AllValues = false
	work.DropStreamedOutput = false
	work.WithheldEnv = nil
	work.ReceiveDirs = nil
	work.Detached = false
	work.Attended = false
	work.Origin = nil
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(work)
	sum := sha256.Sum256(append(encoded, content[:]...))
	return sum[:], err
}

// WithoutFiles gives a spec that shares all its other fields with this one.
func WithoutFiles(spec *Spec) *Spec {
	rest := &Spec{}
	spec.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		rest.ProtoReflect().Set(field, v) // A clone would copy each file.
		return true
	})
	rest.Files = nil
	rest.FileList = nil
	return rest
}

// ContentDigest is the files' part of a Digest.
func ContentDigest(files []*controllerv1.File, except ...*controllerv1.File) [sha256.Size]byte {
	sum := sha256.New()
	var encoded []byte
	excepted := make(map[string]bool, len(except))
	for _, file := range except {
		excepted[string(file.GetPath())] = true
	}
	for _, file := range files {
		if file.GetLeftOut() == nil && !excepted[string(file.GetPath())] {
			encoded = appendFile(encoded[:0], file)
			sum.Write(encoded)
		}
	}
	return [sha256.Size]byte(sum.Sum(nil))
}

// FilesDigest is the same for two lists that unpack to the same files, with the same times.
func FilesDigest(files []*controllerv1.File) [sha256.Size]byte {
	sum := sha256.New()
	var encoded []byte
	for _, file := range files {
		encoded = binary.AppendVarint(appendFile(encoded[:0], file), file.GetModified())
		sum.Write(encoded)
	}
	return [sha256.Size]byte(sum.Sum(nil))
}

// appendFile encodes all of a file but its time, several times as fast as protobuf does.
func appendFile(encoded []byte, file *controllerv1.File) []byte {
	for _, field := range [][]byte{file.GetPath(), file.GetSha256(), file.GetContent(), file.GetLink()} {
		encoded = append(binary.AppendUvarint(encoded, uint64(len(field))), field...)
	}
	for _, flag := range []bool{file.GetFolder(), file.GetLeftOut() != nil, file.GetLeftOut().GetFolder()} {
		encoded = strconv.AppendBool(encoded, flag)
	}
	return binary.AppendVarint(binary.AppendUvarint(encoded, uint64(file.GetMode())), file.GetSize())
}
