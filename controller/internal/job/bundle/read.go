package bundle

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"

	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// Content reads from this machine what Unpack takes. It fails at a file that is no longer as it was collected.
func Content(files []*controllerv1.File) io.ReadCloser {
	in, out := io.Pipe()
	go func() {
		var err error
		for i := 0; i < len(files) && err == nil; i++ {
			err = writeContent(out, files[i])
		}
		out.CloseWithError(err)
	}()
	return in
}

func writeContent(out io.Writer, file *controllerv1.File) error {
	if file.GetSha256() == nil {
		return nil
	}
	sum, left := sha256.New(), file.GetSize()
	return Send(string(file.GetPath()), left, func(part []byte) error {
		sum.Write(part)
		left -= int64(len(part))
		if left == 0 && !bytes.Equal(sum.Sum(nil), file.GetSha256()) {
			return fmt.Errorf("%s changed while it was being read; try again", file.GetPath())
		}
		_, err := out.Write(part)
		return err
	})
}
