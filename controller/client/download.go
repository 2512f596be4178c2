package client

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"google.golang.org/grpc"

	"github.com/drover-project/drover/controller/internal/job/bundle"
	"github.com/drover-project/drover/internal/wire"
	controllerv1 "github.com/drover-project/drover/proto/drover/controller/v1"
)

// Save takes one file of a job.
type Save = func(file *controllerv1.File, content io.Reader) error

// Download hands save each file, link, folder and removal among a finished job's changes. content fails at its end if
// it is not what the job sent, so save should keep nothing before then. It may see a file again.
func (c *Client) Download(ctx context.Context, jobID string, save Save) error {
	return c.DownloadRest(ctx, jobID, nil, save)
}

// DownloadEarly hands save some of the large files of the caller's own job as they come from it, without their sums.
// It may wait for ever, so cancel it once the job is over and no file has begun. Only DownloadRest says which of them count.
func (c *Client) DownloadEarly(ctx context.Context, jobID string, save Save) error {
	return c.download(ctx, &controllerv1.DownloadRequest{JobId: jobID, Early: true}, save)
}

// DownloadRest is Download, but content is nil for a file with the path, size and Crc32C of one in held.
// The Sha256 of such a file may be empty.
func (c *Client) DownloadRest(ctx context.Context, jobID string, held []*controllerv1.File, save Save) error {
	return c.retry(ctx, func(func()) error {
		return c.download(ctx, &controllerv1.DownloadRequest{JobId: jobID, Held: held}, save)
	})
}

func (c *Client) download(ctx context.Context, req *controllerv1.DownloadRequest, save Save) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := c.API.Download(ctx, req, wire.ClientCodec())
	if err != nil {
		return err
	}
	next := dataOf(stream)
	for {
		head, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if head.GetHeld() && len(req.GetHeld()) == 0 {
			return fmt.Errorf("the server left out the content of %q", head.GetFile().GetPath())
		}
		if err := saveFile(head, next, save); err != nil {
			return err
		}
	}
}

func saveFile(head *controllerv1.DownloadResponse, next func() ([]byte, error), save Save) error {
	file := head.GetFile()
	if err := bundle.CheckPath(string(file.GetPath())); err != nil {
		return err
	}
	if head.GetHeld() {
		return save(file, nil)
	}
	content := verified(file, next)
	if err := save(file, content); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, content)
	return err
}

// dataOf reads the data of each DownloadResponse into the same buffer.
func dataOf(stream grpc.ClientStream) func() ([]byte, error) {
	var data []byte
	return func() ([]byte, error) {
		frame := wire.Frame{Message: &controllerv1.DownloadResponse{}, Field: bundle.DataField}
		if err := stream.RecvMsg(&frame); err != nil {
			return nil, err
		}
		defer frame.Payload.Free()
		data = slices.Grow(data[:0], frame.Payload.Len())[:frame.Payload.Len()]
		frame.Payload.CopyTo(data)
		return data, nil
	}
}

// verified takes the quicker sum if there is one. It guards against faults, since a server can state whichever sum it likes.
func verified(file *controllerv1.File, next func() ([]byte, error)) io.Reader {
	sum, want := sha256.New(), file.GetSha256()
	if file.Crc32C != nil {
		sum = bundle.NewCRC()
		want = binary.BigEndian.AppendUint32(nil, file.GetCrc32C())
	}
	left := file.GetSize()
	return &bundle.Parts{Next: func() ([]byte, error) {
		if left > 0 {
			part, err := next()
			if !errors.Is(err, io.EOF) {
				if len(want) > 0 {
					sum.Write(part)
				}
				left -= int64(len(part))
				return part, err
			}
		}
		if left != 0 || len(want) > 0 && !bytes.Equal(sum.Sum(nil), want) {
			return nil, fmt.Errorf("%q did not arrive whole", file.GetPath())
		}
		return nil, io.EOF
	}}
}
