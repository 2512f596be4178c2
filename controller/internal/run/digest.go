package run

import (
	"crypto/sha256"
	"slices"

	"google.golang.org/protobuf/proto"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// Digest is the same for two specs that ask for the same work on the same files. It leaves out what differs
// from one checkout or terminal to the next, such as the times of files and how much is shown, and the vault passwords.
func Digest(spec *Spec) ([]byte, error) {
	work := proto.CloneOf(spec)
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
	work.Files = slices.DeleteFunc(work.Files, func(file *controllerv1.File) bool { return file.GetLeftOut() != nil })
	for _, file := range work.GetFiles() {
		file.Modified = 0
	}
	encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(work)
	sum := sha256.Sum256(encoded)
	return sum[:], err
}
